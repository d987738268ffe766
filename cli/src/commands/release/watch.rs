//! The steps that look at an environment. Each leaves what it saw as evidence, whatever that was.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::bail;
use baton_sop::{Environment, Stage};
use serde::{Deserialize, Serialize};

use super::probes::{Probe, Prober, Sample};
use super::{Rollout, Version, stages};

const EVIDENCE: &str = "evidence.json";
const WARM_UP_PAUSE: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct Evidence {
    /// When it was gathered, in words.
    occasion: String,
    version: String,
    seconds: u64,
    checks: Vec<Tally>,
}

#[derive(Default, Serialize, Deserialize)]
struct Tally {
    name: String,
    samples: usize,
    misses: u32,
    is_passing: bool,
    last_miss: Option<String>,
    median_ms: u128,
    p95_ms: u128,
    slowest_ms: u128,
    #[serde(skip)]
    times: Vec<Duration>,
}

/// Evidence in the making.
struct Watch<'a> {
    prober: Prober<'a>,
    probes: Vec<Probe<'a>>,
    began: Instant,
    evidence: Evidence,
}

/// A miss here fails nothing. It only says which checks a rollback must pass.
pub async fn baseline(rollout: &Rollout) -> anyhow::Result<()> {
    let mut watch = Watch::new("Before the deployment", rollout, &rollout.previous, checks_of(rollout)?)?;
    watch.take_round().await?;
    watch.save()
}

pub async fn verify(rollout: &Rollout) -> anyhow::Result<()> {
    let environment = rollout.environment()?;
    let mut watch = Watch::new("After the deployment", rollout, &rollout.new, smoke_of(environment))?;
    if watch.warm_up(environment).await? {
        for probe in commands_of(rollout, Stage::Verify)? {
            watch.add(probe).await?;
        }
    }
    watch.conclude(|tally| !tally.is_passing)
}

/// It ends on a round without a miss, so a check that has just begun to fail is not let through.
pub async fn soak(rollout: &Rollout) -> anyhow::Result<()> {
    let environment = rollout.environment()?;
    let probes = [smoke_of(environment), commands_of(rollout, Stage::Monitor)?].concat();
    let probes = if probes.is_empty() { commands_of(rollout, Stage::Verify)? } else { probes };
    let mut watch = Watch::new("During the soak", rollout, &rollout.new, probes)?;
    let has_failed = |tally: &Tally| tally.misses > environment.tolerance;
    loop {
        let is_clean = watch.take_round().await?;
        let left = environment.soak.saturating_sub(watch.began.elapsed());
        if (is_clean && left.is_zero()) || watch.evidence.checks.iter().any(has_failed) {
            return watch.conclude(has_failed);
        }
        tokio::time::sleep(if is_clean { environment.interval.min(left) } else { environment.interval }).await;
    }
}

/// A check that is new with this release need not pass on the version before it.
pub async fn recheck(rollout: &Rollout) -> anyhow::Result<()> {
    let (environment, before) =
        (rollout.environment()?, Evidence::of_node("baseline").map(|it| it.checks).unwrap_or_default());
    let passed = checks_of(rollout)?.into_iter().zip(before).filter(|(_, tally)| tally.is_passing);
    let passed: Vec<_> = passed.map(|(probe, _)| probe).collect();
    let probes = if passed.is_empty() { checks_of(rollout)? } else { passed };
    let mut watch = Watch::new("After the rollback", rollout, &rollout.previous, probes)?;
    watch.warm_up(environment).await?;
    watch.conclude(|tally| !tally.is_passing)
}

fn checks_of(rollout: &Rollout) -> anyhow::Result<Vec<Probe<'_>>> {
    Ok([smoke_of(rollout.environment()?), commands_of(rollout, Stage::Verify)?, commands_of(rollout, Stage::Monitor)?]
        .concat())
}

fn smoke_of(environment: &Environment) -> Vec<Probe<'_>> {
    environment.smoke.iter().map(Probe::Smoke).collect()
}

fn commands_of(rollout: &Rollout, stage: Stage) -> anyhow::Result<Vec<Probe<'_>>> {
    let commands = rollout.profile.commands(stage, Some(rollout.environment()?)).into_iter();
    Ok(commands.map(|(component, command)| Probe::Command(stage, component, command)).collect())
}

impl<'a> Watch<'a> {
    fn new(occasion: &str, rollout: &Rollout, version: &'a Version, probes: Vec<Probe<'a>>) -> anyhow::Result<Self> {
        stages::unpack_build()?;
        let checks = probes.iter().map(Tally::of).collect();
        let evidence = Evidence { occasion: occasion.to_owned(), version: version.name.clone(), seconds: 0, checks };
        Ok(Self {
            prober: Prober::new(version, rollout.environment()?.timeout)?,
            probes,
            began: Instant::now(),
            evidence,
        })
    }

    /// Returns whether all have passed.
    async fn take_round(&mut self) -> anyhow::Result<bool> {
        for (&probe, tally) in self.probes.iter().zip(&mut self.evidence.checks) {
            tally.count(self.prober.sample(probe).await?);
        }
        Ok(self.evidence.checks.iter().all(|tally| tally.is_passing))
    }

    /// Returns whether all have passed in one round, in time.
    async fn warm_up(&mut self, environment: &Environment) -> anyhow::Result<bool> {
        while !self.take_round().await? {
            if self.began.elapsed() >= environment.warm_up {
                return Ok(false);
            }
            tokio::time::sleep(WARM_UP_PAUSE.min(environment.interval)).await;
        }
        Ok(true)
    }

    async fn add(&mut self, probe: Probe<'a>) -> anyhow::Result<()> {
        let mut tally = Tally::of(&probe);
        tally.count(self.prober.sample(probe).await?);
        self.evidence.checks.push(tally);
        Ok(())
    }

    fn save(&mut self) -> anyhow::Result<()> {
        self.evidence.seconds = self.began.elapsed().as_secs();
        self.evidence.checks.iter_mut().for_each(Tally::sum_up);
        note!("{}", self.evidence);
        Ok(std::fs::write(format!("/baton/out/{EVIDENCE}"), serde_json::to_vec_pretty(&self.evidence)?)?)
    }

    fn conclude(mut self, has_failed: impl Fn(&Tally) -> bool) -> anyhow::Result<()> {
        self.save()?;
        match self.evidence.checks.iter().find(|tally| has_failed(tally)) {
            Some(Tally { name, last_miss, .. }) => {
                bail!("the check \"{name}\" failed: {}", last_miss.as_deref().unwrap_or_default())
            }
            None => Ok(()),
        }
    }
}

impl Tally {
    fn of(probe: &Probe<'_>) -> Self {
        Self { name: probe.name(), ..Self::default() }
    }

    fn count(&mut self, Sample { time, miss }: Sample) {
        self.times.push(time);
        self.is_passing = miss.is_none();
        if let Some(miss) = miss {
            note!("{}: {miss}", self.name);
            (self.misses, self.last_miss) = (self.misses + 1, Some(miss));
        }
    }

    fn sum_up(&mut self) {
        self.times.sort();
        self.samples = self.times.len();
        let at = |percent: usize| self.times.get((self.samples * percent).div_ceil(100).saturating_sub(1));
        [self.median_ms, self.p95_ms, self.slowest_ms] = [50, 95, 100].map(|it| at(it).map_or(0, Duration::as_millis));
    }
}

impl Evidence {
    /// `None` if that node has left none.
    pub fn of_node(node: &str) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(format!("/baton/inputs/{node}/{EVIDENCE}")).ok()?).ok()
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, over {} s:", self.occasion, self.seconds)?;
        for Tally { name, samples, misses, last_miss, median_ms, slowest_ms, .. } in &self.checks {
            write!(f, "\n- {name}: {misses} of {samples} missed, median {median_ms} ms, slowest {slowest_ms} ms")?;
            last_miss.iter().try_for_each(|miss| write!(f, ". The last miss: {miss}"))?;
        }
        Ok(())
    }
}
