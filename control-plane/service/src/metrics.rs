//! What Prometheus is told. Counters are this process's own, and gauges are read from the database at each scrape.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use baton_engine::placement::Obstacle;
use baton_engine::{Outcome, RunStatus, Spend};
use baton_store::Reader;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::{ControlPlane, Result, fleet};

type Labelled<const N: usize, M> = Family<[(&'static str, String); N], M>;

pub(crate) enum Observation {
    RunEnded { project: String, status: RunStatus },
    AttemptBegan { waited: Duration },
    AttemptEnded { project: String, outcome: Outcome },
    Spent { project: String, spend: Spend },
}

pub(crate) struct Metrics {
    runs_ended: Labelled<2, Counter>,
    attempts_ended: Labelled<2, Counter>,
    queue_wait: Histogram,
    tokens: Labelled<1, Counter>,
    usd: Labelled<1, Counter<f64, AtomicU64>>,
}

impl Default for Metrics {
    fn default() -> Self {
        let (runs_ended, attempts_ended, tokens, usd) = Default::default();
        // From 5 milliseconds to nearly 6 hours.
        let queue_wait = Histogram::new(exponential_buckets(0.005, 4.0, 12));
        Self { runs_ended, attempts_ended, queue_wait, tokens, usd }
    }
}

impl Metrics {
    pub fn count(&self, observation: Observation) {
        match observation {
            Observation::RunEnded { project, status } => {
                self.runs_ended.get_or_create(&[("project", project), ("status", status.to_string())]).inc();
            }
            Observation::AttemptBegan { waited } => self.queue_wait.observe(waited.as_secs_f64()),
            Observation::AttemptEnded { project, outcome } => {
                let outcome = <&str>::from(outcome).to_owned();
                self.attempts_ended.get_or_create(&[("project", project), ("outcome", outcome)]).inc();
            }
            Observation::Spent { project, spend } => {
                let labels = [("project", project)];
                self.tokens.get_or_create(&labels).inc_by(spend.tokens);
                self.usd.get_or_create(&labels).inc_by(spend.usd());
            }
        }
    }
}

impl ControlPlane {
    /// Without a database there are no gauges, which is truer than old ones.
    pub async fn register_metrics(&self, registry: &mut Registry) {
        let Metrics { runs_ended, attempts_ended, queue_wait, tokens, usd } = &self.metrics;
        registry.register("runs_ended", "Runs that have ended", runs_ended.clone());
        registry.register("attempts_ended", "Attempts of scripts and agents that have ended", attempts_ended.clone());
        registry.register("queue_wait_seconds", "From an attempt's queueing to its start", queue_wait.clone());
        registry.register("model_tokens", "Tokens of model requests", tokens.clone());
        registry.register("model_usd", "What priced model requests have cost", usd.clone());
        let is_up = self.register_gauges(registry).await.is_ok();
        registry.register("database_up", "Whether the database answered", ConstGauge::new(i64::from(is_up)));
    }

    async fn register_gauges(&self, registry: &mut Registry) -> Result<()> {
        let mut db = self.store.read().await?;
        self.register_load(&mut db, registry).await?;

        let runners = db.connected_runners().await?;
        let slots = runners.iter().filter(|runner| !runner.draining).map(|runner| i64::from(runner.profile.slots));
        registry.register("slots", "Slots of the runners that take work", ConstGauge::new(slots.sum::<i64>()));
        registry.register("runners", "Connected runners", ConstGauge::new(runners.len() as i64));

        let (waiting, held) = (Labelled::<1, Gauge>::default(), Labelled::<1, Gauge>::default());
        for (project, count) in db.waiting_runs().await? {
            waiting.get_or_create(&[("project", project)]).set(count.into());
        }
        for account in db.all_accounts().await? {
            held.get_or_create(&[("project", account.project)]).inc_by(account.terms.hold.is_some().into());
        }
        registry.register("runs_waiting", "Runs that wait for a person, a signal or a time", waiting);
        registry.register("accounts_held", "Model accounts that a provider has refused", held);
        Ok(())
    }

    async fn register_load(&self, db: &mut Reader, registry: &mut Registry) -> Result<()> {
        let (attempts, wanted) = (Labelled::<2, Gauge>::default(), Gauge::<i64>::default());
        let add = |project: &str, state: &str, count: u32| {
            attempts.get_or_create(&[("project", project.to_owned()), ("state", state.to_owned())]).inc_by(count.into())
        };
        for load in db.loads().await?.into_iter().filter(|load| load.demand.sandboxed) {
            add(&load.demand.owner.project, "running", load.attempts);
            wanted.inc_by(load.attempts.into());
        }
        let lengths: HashMap<_, _> = db.queue_lengths().await?.into_iter().collect();
        let obstacles = fleet::plan(db, self.store.now()).await?.placement.obstacles;
        for (queue, demand) in db.queues().await?.into_iter().filter(|(_, demand)| demand.sandboxed) {
            let length = lengths.get(&queue).copied().unwrap_or_default();
            add(&demand.owner.project, "queued", length);
            if obstacles.get(&queue).is_none_or(yields_to_more_runners) {
                wanted.inc_by(length.into());
            }
        }
        registry.register("attempts", "Attempts of scripts and agents that have not ended", attempts);
        registry.register("slots_wanted", "Running attempts, and the queued ones that lack only a runner", wanted);
        Ok(())
    }
}

/// No autoscaler can mend a held account, a cap or a label that nobody has.
fn yields_to_more_runners(obstacle: &Obstacle) -> bool {
    matches!(obstacle, Obstacle::NoRunner | Obstacle::Busy(_) | Obstacle::Draining(_))
}
