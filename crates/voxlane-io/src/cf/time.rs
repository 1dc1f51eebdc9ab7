//! Units of time such as `hours since 2000-01-01`, in each of CF's calendars.

/// How the numbers of a coordinate become seconds since the start of 1970.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Clock {
    /// The seconds in one unit.
    pub tick: f64,
    /// When it showed 0.
    pub epoch: f64,
}

impl Clock {
    /// None for months and years, which have no one length, and for what is no such unit.
    pub fn parse(units: &str, calendar: &str) -> Option<Self> {
        let units = units.to_ascii_lowercase();
        let (unit, since) = units.split_once(" since ")?;
        let tick = match unit.trim() {
            "days" | "day" | "d" => 86400.0,
            "hours" | "hour" | "hrs" | "hr" | "h" => 3600.0,
            "minutes" | "minute" | "mins" | "min" => 60.0,
            "seconds" | "second" | "secs" | "sec" | "s" => 1.0,
            "milliseconds" | "millisecond" | "msec" | "ms" => 1e-3,
            "microseconds" | "microsecond" | "usec" | "us" => 1e-6,
            "nanoseconds" | "nanosecond" | "ns" => 1e-9,
            _ => return None,
        };
        let since = since.trim().trim_end_matches("utc").trim_end_matches("gmt").trim_end_matches('z');
        let (date, time) = since.split_once([' ', 't']).unwrap_or((since, ""));
        let days = days(Date::parse(date)?, &calendar.to_ascii_lowercase())?;
        Some(Self { tick, epoch: 86400.0 * days as f64 + time_of_day(time)? })
    }

    /// The seconds in so many units. Dividing by a power of ten rounds once.
    pub fn seconds(self, count: f64) -> f64 {
        if self.tick < 1.0 { count / self.tick.recip().round() } else { count * self.tick }
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Date {
    year: i64,
    month: i64,
    day: i64,
}

impl Date {
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.splitn(3, '-').map(|field| field.parse::<u16>().ok().map(i64::from));
        let mut next = || fields.next().unwrap_or(Some(1));
        Some(Self { year: next()?, month: next()?, day: next()? }).filter(|date| (1..=12).contains(&date.month))
    }
}

/// The days from the start of 1970.
fn days(date: Date, calendar: &str) -> Option<i64> {
    const BEFORE: [i64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
    const REFORM: Date = Date { year: 1582, month: 10, day: 15 };
    let Date { year, month, day } = date;
    let without_leaps = 365 * (year - 1970) + BEFORE[month as usize - 1] + day - 1;
    // The last year whose February has passed.
    let last = year - i64::from(month <= 2);
    let gregorian = last.div_euclid(4) - last.div_euclid(100) + last.div_euclid(400) - 477;
    let julian = last.div_euclid(4) - 479;
    Some(match calendar {
        "" | "standard" | "gregorian" if date < REFORM => without_leaps + julian,
        "" | "standard" | "gregorian" | "proleptic_gregorian" => without_leaps + gregorian,
        "julian" => without_leaps + julian,
        "noleap" | "365_day" => without_leaps,
        "all_leap" | "366_day" => without_leaps + last - 1969,
        "360_day" => 360 * (year - 1970) + 30 * (month - 1) + day - 1,
        _ => return None,
    })
}

/// The seconds after midnight in UTC of a time such as `15:15:42.5 -6:00`.
fn time_of_day(text: &str) -> Option<f64> {
    let seconds = |text: &str| -> Option<f64> {
        let fields = text.trim().split_terminator(':').zip([3600.0, 60.0, 1.0]);
        fields.map(|(field, seconds)| Some(field.parse::<f64>().ok()? * seconds)).sum()
    };
    let text = text.trim();
    let (time, zone) = text.split_at(text.find(['+', '-', ' ']).unwrap_or(text.len()));
    let sign = if zone.contains('-') { -1.0 } else { 1.0 };
    let zone = zone.trim_matches(['+', '-', ' ']);
    let ahead = match zone.parse::<u16>() {
        Ok(digits) if zone.len() > 2 => f64::from(digits / 100) * 3600.0 + f64::from(digits % 100) * 60.0,
        _ => seconds(zone)?,
    };
    Some(seconds(time)? - sign * ahead).filter(|seconds| seconds.is_finite())
}

#[test]
fn epochs_are_counted_in_their_calendar() {
    for (units, calendar, epoch) in [
        ("days since 1970-1-1", "", 0.0),
        ("hours since 2000-03-01T06:00:00Z", "proleptic_gregorian", 951_890_400.0),
        ("seconds since 1992-10-8 15:15:42.5 -6:00", "standard", 718_578_942.5),
        ("hours since 1-1-1 00:00:0.0", "standard", -719_164.0 * 86400.0),
        ("days since 1971-03-01 UTC", "360_day", 420.0 * 86400.0),
        ("days since 1971-03-01", "all_leap", 426.0 * 86400.0),
    ] {
        assert_eq!(Clock::parse(units, calendar).map(|clock| clock.epoch), Some(epoch), "{units}");
    }
    assert_eq!(Clock::parse("months since 2000-01-01", ""), None);
}
