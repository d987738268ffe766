//! What a runner tells its monitors.

use baton_proto::monitor::Readiness;
use baton_proto::v1::Disk;
use baton_proto::v1::finish_attempt_request::Report;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use tokio::sync::watch;

pub(crate) struct Vitals {
    /// A runner is ready while it has a stream.
    pub readiness: watch::Sender<Readiness>,
    running: Gauge,
    ended: Family<[(&'static str, &'static str); 1], Counter>,
    slots: u32,
}

/// A job counts as running until this is dropped, even by a panic.
pub(crate) struct UnderWay<'a>(&'a Gauge);

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Vitals {
    pub fn new(slots: u32) -> Self {
        let readiness = watch::Sender::new(Err("it has not connected yet".to_owned()));
        Self { readiness, running: Gauge::default(), ended: Family::default(), slots }
    }

    pub fn begin_job(&self) -> UnderWay<'_> {
        self.running.inc();
        UnderWay(&self.running)
    }

    pub fn count(&self, report: &Report) {
        let ending = match report {
            Report::Failure(_) => "failed",
            Report::Interruption(_) | Report::HandBack(_) => "interrupted",
            _ => "finished",
        };
        self.ended.get_or_create(&[("ending", ending)]).inc();
    }

    pub fn register(&self, mut registry: Registry, disk: Disk) -> Registry {
        let runner = registry.sub_registry_with_prefix("runner");
        let is_connected = i64::from(self.readiness.borrow().is_ok());
        runner.register("connected", "Whether it has a stream to the control plane", ConstGauge::new(is_connected));
        runner.register("slots", "How many sandboxes it runs at once", ConstGauge::new(i64::from(self.slots)));
        runner.register("jobs", "Sandboxes, merges, diffs and deliveries under way", self.running.clone());
        runner.register("jobs_ended", "Jobs that have ended, whatever their verdict", self.ended.clone());
        runner.register("disk_free_bytes", "On the disk of its data folder", ConstGauge::new(disk.free_bytes as i64));
        registry
    }
}
