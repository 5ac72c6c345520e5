"""A small made-up file in each service's format, and all that it holds."""

# Lines are as long as the formats make them.
# ruff: noqa: E501


def dly(station, month, element, *cells):
    return (
        f"{station}{month}{element}"
        + "".join(cells).ljust(8 * len(cells))
        + "-9999   " * (31 - len(cells))
        + "\n"
    )


def held(station, times, **variables):
    return {
        f"{station} {variable} {time}": value
        for variable, values in variables.items()
        for time, value in zip(times, values, strict=False)
        if value is not None
    }


DAYS = ["2020-01-01", "2020-01-02", "2020-01-03"]
MONTHS = ["2020-01-01", "2020-02-01", "2020-03-01"]
ID = "XX000012345"
POWER = """-BEGIN HEADER-
NASA/POWER Source Native Resolution Data
Location: Latitude  -10.5   Longitude 20.25
Parameter(s):
PRECTOTCORR     MERRA-2 Precipitation Corrected (mm/day)
-END HEADER-
"""

SAMPLES = {
    "station.dly": (
        dly(ID, "202001", "TMAX", "  105  E", "  -12  E", "  300 IE")
        + dly(ID, "202001", "TMIN", "   -5  E", " -112  E", "   10  E")
        + dly(ID, "202001", "SNOW", "   50  E")
        + dly(ID, "202001", "PRCP", "    0T E", "    0P E", "12345  E")
        + dly(ID, "202001", "TSUN", "   90  E"),
        held(
            ID,
            DAYS,
            tmax=[10.5, -1.2],
            tmin=[-0.5, -11.2, 1],
            tmean=[5, -6.2],
            precip=[0, None, 1234.5],
            sunshine=[1.5],
        ),
    ),
    "ghcn-year.csv": (
        f"{ID},20200101,TMAX,105,,,E,\n{ID},20200101,PRCP,31,,,E,0700\n{ID},20200102,TMAX,300,,I,E,\n"
        f"{ID},20200102,SNOW,5,,,E,\n{ID},20200103,TMAX,-99,,,E,\n",
        held(ID, DAYS, tmax=[10.5, None, -9.9], precip=[3.1]),
    ),
    "ghcnm.qcu.dat": (
        f"{ID}2020TAVG 1234  k -150a k 2000 Ok" + "-9999   " * 9 + "\n",
        held(ID, MONTHS, tmean=[12.34, -1.5]),
    ),
    "ncei-us.csv": (
        '"STATION","NAME","DATE","PRCP","PRCP_ATTRIBUTES","TMAX"\n'
        f'"{ID}","A HILL, XX","2020-01-01","0.45",",,W,","50"\n"{ID}","A HILL, XX","2020-01-02","9.00",",O,W,","32"\n',
        held(ID, DAYS, precip=[11.43], tmax=[10, 0]),
    ),
    "ncei-metric.csv": (
        f'"STATION","NAME","DATE","PRCP","TMAX"\n"{ID}","A","2020-01-01","4.5","5.6"\n"{ID}","A","2020-01-02","","-1.0"\n',
        held(ID, DAYS, precip=[4.5], tmax=[5.6, -1]),
    ),
    "ncei-tenths.csv": (
        f"STATION,STATION_NAME,DATE,PRCP,TMAX\nGHCND:{ID},A,20200101,41,172\nGHCND:{ID},A,20200102,-9999,72\n",
        held(ID, DAYS, precip=[4.1], tmax=[17.2, 7.2]),
    ),
    "gsom.csv": (
        '"STATION","DATE","EMXT","PRCP","TAVG","TAVG_ATTRIBUTES"\n'
        f'"{ID}","2020-01","9.8","18.7","-2.61","2,I"\n"{ID}","2020-02","12.0","63.6",,\n',
        held(ID, MONTHS, tmax_extreme=[9.8, 12], precip=[18.7, 63.6], tmean=[-2.61]),
    ),
    "gsod.csv": (
        '"STATION","DATE","TEMP","SLP","WDSP","MAX","PRCP","PRCP_ATTRIBUTES","FRSHTT"\n'
        '"00100199999","2020-01-01","  50.0"," 999.9","999.9","9999.9"," 0.10","G","000000"\n'
        '"00100199999","2020-01-02","  32.0","9999.9"," 10.0","  41.0","99.99"," ","000000"\n'
        '"00100199999","2020-01-03","9999.9","9999.9","999.9","9999.9"," 0.00","I","000000"\n',
        held(
            "00100199999",
            DAYS,
            tmean=[10, 0],
            pressure=[999.9],
            wind=[None, 5.144],
            tmax=[None, 5],
            precip=[2.54],
        ),
    ),
    "metoffice.txt": (
        "Little Hill    (moved in 1990)\n"
        "Location 1000E 2000N, 20 metres amsl until 1989,\n& 1100E 2000N, Lat 52.500 Lon -1.250, 25 metres amsl\n"
        "Estimated data is marked with a * after the value.\n"
        "   yyyy  mm   tmax    tmin      af    rain     sun\n              degC    degC    days      mm   hours\n"
        "   2020   1    8.4||  -2.4       4    62.8  Change to the new site\n"
        "   2020   2    3.2*    1.8*     19*    ---    70.5$  all data from the hill\n"
        "   2020   3   10.0     4.0       0    20.0*  100.0#  Provisional\nSite closed\n",
        held(
            "Little Hill",
            MONTHS,
            tmax=[8.4, 3.2, 10],
            tmin=[-2.4, 1.8, 4],
            tmean=[3, 2.5, 7],
            precip=[62.8, None, 20],
            sunshine=[None, 70.5, 100],
        ),
    ),
    "dwd-daily.txt": (
        "STATIONS_ID;MESS_DATUM;QN_4; RSK;RSKF; SDK; TMK; UPM; TXK; TNK; TGK;eor\n"
        "   77;20200101;    3;   0.0;   6;    2.300;    9.3;   82.50;   15.7;    4.6;    3.0;eor\n"
        "   77;20200102;    3;   1.5;   0;-999;    -1.2;-999;   1.5;    -2.9;    1.4;eor\n",
        held(
            "77",
            DAYS,
            precip=[0, 1.5],
            sunshine=[2.3],
            tmean=[9.3, -1.2],
            rh=[82.5],
            tmax=[15.7, 1.5],
            tmin=[4.6, -2.9],
        ),
    ),
    "dwd-monthly.txt": (
        "STATIONS_ID;MESS_DATUM_BEGINN;MESS_DATUM_ENDE;MO_TT;MO_TX;MX_TX;MO_RR;MX_RS;eor\n"
        "77;20200101;20200131;  1.64;  4.90;  12.3;  -999; 23.3;eor\n",
        held("77", MONTHS, tmean=[1.64], tmax=[4.9], tmax_extreme=[12.3]),
    ),
    "dwd-hourly.txt": (
        "STATIONS_ID;MESS_DATUM;QN_9;TT_TU;RF_TU;eor\n"
        + "".join(f"77;20200101{hour:02};3;{hour}.0;80.0;eor\n" for hour in range(24)),
        held("77", DAYS, tmean=[11.5], rh=[80]),
    ),
    "knmi.txt": (
        "SOURCE: ROYAL NETHERLANDS METEOROLOGICAL INSTITUTE (KNMI)\nRH        = Daily precipitation, in 0.1 mm\n\n"
        "# STN,YYYYMMDD,   TG,   SQ,   RH,   UG\n\n  999,20200101,   -1,   -1,   -1,   88\n  999,20200102,  -99,   25,     ,   90\n",
        held("999", DAYS, tmean=[-0.1, -9.9], sunshine=[0, 2.5], precip=[0], rh=[88, 90]),
    ),
    "knmi-hourly.txt": (
        "# STN,YYYYMMDD,   HH,    T,   RH\n"
        + "".join(f"  999,20200101,{hour:5},   50,    2\n" for hour in range(1, 25)),
        held("999", DAYS, tmean=[5], precip=[4.8]),
    ),
    "ecad.txt": (
        "EUROPEAN CLIMATE ASSESSMENT & DATASET (ECA&D), file created on: 01-01-2021\n\n"
        "This is the blended series of station A HILL, NOWHERE (STAID: 7)\n\nSTAID, SOUID,    DATE,   RR, Q_RR\n"
        "     7,   123,20200101,  128,    0\n     7,   123,20200102,   50,    1\n     7,   123,20200103,-9999,    9\n",
        held("7", DAYS, precip=[12.8]),
    ),
    "bom.csv": (
        "Product code,Bureau of Meteorology station number,Year,Month,Day,Rainfall amount (millimetres),"
        "Period over which rainfall was measured (days),Quality\nIDCJAC0009,009999,2020,01,01,2.4,1,N\n"
        "IDCJAC0009,009999,2020,01,02,,,\nIDCJAC0009,009999,2020,01,03,30.0,2,Y\n",
        held("009999", DAYS, precip=[2.4]),
    ),
    "bom-tmax.csv": (
        "Product code,Bureau of Meteorology station number,Year,Month,Day,Maximum temperature (Degree C),"
        "Days of accumulation of maximum temperature,Quality\nIDCJAC0010,009999,2020,01,01,32.4,1,Y\n",
        held("009999", DAYS, tmax=[32.4]),
    ),
    "eccc-daily.csv": (
        '\ufeff"Longitude (x)","Latitude (y)","Station Name","Climate ID","Date/Time","Year","Month","Day",'
        '"Max Temp (°C)","Max Temp Flag","Total Rain (mm)","Total Precip (mm)","Total Precip Flag"\n'
        '"-100.2","60.6","A HILL","010A001","2020-01-01","2020","01","01","-17.4","E","1.0","","T"\n'
        '"-100.2","60.6","A HILL","010A001","2020-01-02","2020","01","02","","M","1.0","12.0","A"\n',
        held("010A001", DAYS, tmax=[-17.4], precip=[0]),
    ),
    "eccc-monthly.csv": (
        '"Climate ID","Date/Time","Year","Month","Mean Max Temp (°C)","Extr Max Temp (°C)","Total Precip (mm)","Total Precip Flag"\n'
        '"0100001","2020-01","2020","01","0.6","6.1","50.5",""\n"0100001","2020-02","2020","02","","","2.8","I"\n',
        held("0100001", MONTHS, tmax=[0.6], tmax_extreme=[6.1], precip=[50.5]),
    ),
    "SURF_CLI_CHN_MUL_DAY-TEM-12001-202001.TXT": (
        "50001 3636 11703   1703 2020  1  1    -12     35    -50 0 0 0\n"
        "50001 3636 11703   1703 2020  1  2  32766    400    -99 8 2 9\n",
        held("50001", DAYS, tmean=[-1.2], tmax=[3.5], tmin=[-5, -9.9]),
    ),
    "SURF_CLI_CHN_MUL_DAY-PRE-13011-202001.TXT": (
        "50001 3636 11703   1703 2020  1  1      0      0  32700 0 0 0\n"
        "50001 3636 11703   1703 2020  1  2      0     25  30025 0 0 0\n"
        "50001 3636 11703   1703 2020  1  3     10    110    120 0 0 0\n",
        held("50001", DAYS, precip=[0, 2.5, 12]),
    ),
    "power-daily.csv": (
        POWER + "YEAR,DOY,T2M,PRECTOTCORR,GWETROOT\n2020,1,9.56,0.02,0.3\n2020,2,-999,1.5,0.3\n",
        held("-10.5,20.25", DAYS, tmean=[9.56], precip=[0.02, 1.5]),
    ),
    "power-monthly.csv": (
        POWER + "PARAMETER,YEAR,JAN,FEB,MAR,APR,MAY,JUN,JUL,AUG,SEP,OCT,NOV,DEC,ANN\n"
        f"PRECTOTCORR,2020,1.0,2.0{',-999' * 10},1.5\nT2M_MAX,2020,35.5{',-999' * 11},35.5\n",
        held("-10.5,20.25", MONTHS, precip=[31, 58], tmax_extreme=[35.5]),
    ),
    "open-meteo.csv": (
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n50.5,10.25,38.0,0,GMT,GMT\n\n"
        "time,apparent_temperature_mean (°F),temperature_2m_mean (°F),sunshine_duration (s),precipitation_sum (inch)\n"
        "2020-01-01,40.0,50.0,5400.00,0.100\n2020-01-02,40.0,NaN,0.00,0.000\n",
        held("50.5,10.25", DAYS, tmean=[10], sunshine=[1.5, 0], precip=[2.54, 0]),
    ),
    "meteostat.csv": (
        "date,tavg,tmin,tmax,prcp,snow,wdir,wspd,wpgt,pres,tsun\n"
        "2020-01-01 00:00:00,25.6,,,0,,,18,,1014.1,90\n2020-01-02 00:00:00,25,,,,,,,,,\n",
        held("meteostat", DAYS, tmean=[25.6, 25], precip=[0], wind=[5], pressure=[1014.1], sunshine=[1.5]),
    ),
    "DelhiTrain.csv": (
        "date,meantemp,humidity,wind_speed,meanpressure\n2020-01-01,10.0,84.5,3.6,1015.5\n2020-01-02,7.4,92.0,0,633.9\n"
        "2020-01-03,7.0,90.0,0,1017\n",
        held(
            "Delhi",
            DAYS,
            tmean=[10, 7.4, 7],
            rh=[84.5, 92, 90],
            wind=[1, 0, 0],
            pressure=[1015.5, None, 1017],
        ),
    ),
    "cpt.tsv": (
        "xmlns:cpt=http://iri.columbia.edu/CPT/v10/\ncpt:nfields=1\n"
        "cpt:field=prcp, cpt:nrow=2, cpt:ncol=2, cpt:row=T, cpt:col=station, cpt:units=inches, cpt:missing=-1.\n"
        "\t007\tB\ncpt:Name\tA HILL, N\tB TOWN\ncpt:X\t1.5\t2\ncpt:Y\t50\t51\n2020-01\t 1.000 \t -1.000\n2020-02\t2\t0\n",
        held("007", MONTHS, precip=[25.4, 50.8]) | held("B", MONTHS, precip=[None, 0]),
    ),
}
