"""The three papers, each as data over one way of running, scoring and drawing."""
