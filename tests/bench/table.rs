//! The figures, and how they stand against their goals.

use std::fmt;
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Table(Vec<String>);

#[derive(Clone, Copy)]
pub enum Figure {
    Time(Duration),
    PerSecond(f64),
    MegabytesPerSecond(f64),
    Bytes(u64),
    Cores(f64),
}

#[derive(Clone, Copy)]
pub enum Goal {
    /// So many times as fast as the other.
    Faster(Marks),
    /// At most so many times the other's time or size.
    Within(Marks),
    /// So many a second, whatever the other does.
    Rate(Marks),
}

#[derive(Clone, Copy)]
pub struct Marks {
    must: Option<f64>,
    aim: Option<f64>,
}

pub const NO_MARKS: Marks = Marks { must: None, aim: None };

pub const fn must(mark: f64) -> Marks {
    Marks { must: Some(mark), aim: None }
}

impl Marks {
    pub const fn aim(self, mark: f64) -> Self {
        Self { aim: Some(mark), ..self }
    }

    /// The last three cells of a row.
    fn cells(self, show: impl Fn(f64) -> String, is_reached: impl Fn(f64) -> bool) -> String {
        let verdict = match (self.must.map(&is_reached), self.aim.map(&is_reached)) {
            (Some(false), _) => "MISSED",
            (_, Some(true)) => "aim",
            (Some(true), _) => "must",
            (None, Some(false)) => "no",
            (None, None) => "",
        };
        let [must, aim] = [self.must, self.aim].map(|mark| mark.map(&show).unwrap_or_default());
        format!("{must} | {aim} | {verdict}")
    }
}

impl Table {
    pub fn compare(&mut self, work: &str, own: Figure, (name, other): (&str, Figure), goal: Goal) {
        let share = own.amount() / other.amount();
        let speed = if matches!(own, Figure::Time(_)) { 1.0 / share } else { share };
        let ratio =
            if matches!(goal, Goal::Faster(_)) { format!("{speed:.1}× as fast") } else { format!("{share:.2}×") };
        let marks = match goal {
            Goal::Faster(marks) => marks.cells(|mark| format!("{mark}×"), |mark| speed >= mark),
            Goal::Within(marks) => marks.cells(|mark| format!("≤ {mark}×"), |mark| share <= mark),
            Goal::Rate(marks) => marks.cells(|mark| format!("{mark}/s"), |mark| own.amount() >= mark),
        };
        self.add(format!("{work} | {own} | {name}: {other} | {ratio} | {marks}"));
    }

    pub fn at_most(&mut self, work: &str, own: Figure, limit: Figure) {
        let marks = must(limit.amount()).cells(|_| format!("≤ {limit}"), |mark| own.amount() <= mark);
        self.add(format!("{work} | {own} | | | {marks}"));
    }

    /// With no other figure if the peer was left out.
    pub fn against(&mut self, work: &str, own: Figure, (name, other): (&str, Option<Figure>), goal: Goal) {
        match other {
            Some(other) => self.compare(work, own, (name, other), goal),
            None => self.state(work, own),
        }
    }

    pub fn state(&mut self, work: &str, own: Figure) {
        self.add(format!("{work} | {own} | | | | |"));
    }

    fn add(&mut self, cells: String) {
        eprintln!("  {cells}");
        self.0.push(cells);
    }
}

impl Figure {
    fn amount(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::PerSecond(amount) | Self::MegabytesPerSecond(amount) | Self::Cores(amount) => amount,
            Self::Bytes(bytes) => bytes as f64,
        }
    }

    pub fn rate(count: usize, time: Duration) -> Self {
        Self::PerSecond(count as f64 / time.as_secs_f64())
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amount = self.amount();
        match self {
            Self::Time(_) if amount < 0.002 => write!(f, "{:.2} ms", amount * 1e3),
            Self::Time(_) if amount < 0.1 => write!(f, "{:.1} ms", amount * 1e3),
            Self::Time(_) => write!(f, "{:.0} ms", amount * 1e3),
            Self::PerSecond(_) if amount < 100.0 => write!(f, "{amount:.1}/s"),
            Self::PerSecond(_) => write!(f, "{amount:.0}/s"),
            Self::MegabytesPerSecond(_) => write!(f, "{amount:.0} MB/s"),
            Self::Bytes(_) => write!(f, "{:.1} MiB", amount / f64::from(1 << 20)),
            Self::Cores(_) => write!(f, "{:.2}% of a core", amount * 100.0),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| Work | Baton | Beside | Ratio | Must | Aim | Reached |\n{}|", "| --- ".repeat(7))?;
        self.0.iter().try_for_each(|cells| writeln!(f, "| {cells} |"))
    }
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

pub async fn time_of(work: impl Future) -> Duration {
    let began = Instant::now();
    work.await;
    began.elapsed()
}

/// Of this many rounds, one after the other, after one that is not counted.
pub async fn median_time<T>(rounds: usize, mut work: impl AsyncFnMut() -> T) -> Duration {
    let mut times = Vec::new();
    work().await;
    for _ in 0..rounds {
        times.push(time_of(work()).await);
    }
    median(times)
}

/// Does the work `count` times, so many at a time.
pub async fn in_lanes<T>(count: usize, lanes: usize, work: impl AsyncFn() -> T) -> Figure {
    use futures::StreamExt;
    let all = futures::stream::iter(0..count).for_each_concurrent(lanes, async |_| drop(work().await));
    Figure::rate(count, time_of(all).await)
}
