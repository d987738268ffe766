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
}

/// Each has what must be reached, and then what is aimed at.
#[derive(Clone, Copy)]
pub enum Goal {
    /// So many times as fast as the other.
    Faster(f64, f64),
    /// At most so many times the other's time or size.
    Within(f64, f64),
    /// So many a second, whatever the other does.
    Rate(f64, f64),
    None,
}

impl Table {
    pub fn compare(&mut self, work: &str, own: Figure, (name, other): (&str, Figure), goal: Goal) {
        let share = own.amount() / other.amount();
        let speed = if matches!(own, Figure::Time(_)) { 1.0 / share } else { share };
        let (ratio, goals, reached) = match goal {
            Goal::Faster(must, aim) => {
                (format!("{speed:.1}× as fast"), format!("{must}×; {aim}×"), [speed >= must, speed >= aim])
            }
            Goal::Within(must, aim) => {
                (format!("{share:.2}×"), format!("≤ {must}×; ≤ {aim}×"), [share <= must, share <= aim])
            }
            Goal::Rate(must, aim) => {
                (format!("{share:.2}×"), format!("{must}/s; {aim}/s"), [own.amount() >= must, own.amount() >= aim])
            }
            Goal::None => return self.add(format!("{work} | {own} | {name}: {other} | {share:.2}× | |")),
        };
        let verdict = match reached {
            [true, true] => "aim",
            [true, false] => "must",
            [false, _] => "MISSED",
        };
        self.add(format!("{work} | {own} | {name}: {other} | {ratio} | {goals} | {verdict}"));
    }

    /// With no other figure if the peer was left out.
    pub fn against(&mut self, work: &str, own: Figure, (name, other): (&str, Option<Figure>), goal: Goal) {
        match other {
            Some(other) => self.compare(work, own, (name, other), goal),
            None => self.state(work, own),
        }
    }

    pub fn state(&mut self, work: &str, own: impl fmt::Display) {
        self.add(format!("{work} | {own} | | | |"));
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
            Self::PerSecond(rate) | Self::MegabytesPerSecond(rate) => rate,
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
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| Work | Baton | Beside | Ratio | Must; aim | Reached |\n| --- | --- | --- | --- | --- | --- |")?;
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
