"""Variables, the calendar, and the types that every other layer shares."""
