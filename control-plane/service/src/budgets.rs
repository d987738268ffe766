//! Budgets. What a run uses counts for it and for every run above it.

use std::time::Duration;

use baton_engine::Ledger;
use baton_store::Reader;

use crate::runs::LockedRun;
use crate::work::Work;
use crate::{Result, RunSpec};

/// The ledgers that bind a run, by their runs' ids: the outermost first, which is also the order of locking.
pub(crate) struct Ledgers(pub Vec<(String, Ledger)>);

impl Work<'_> {
    pub(crate) async fn lock_ledgers(&mut self, run: &LockedRun) -> Result<Ledgers> {
        let mut ledgers = Vec::new();
        for id in run.pinned.spec.lineage(&run.row.id) {
            ledgers.push((id.clone(), self.db.lock_ledger(&id).await?));
        }
        Ok(Ledgers(ledgers))
    }

    pub(crate) async fn save_ledgers(&mut self, run: &LockedRun, ledgers: &Ledgers) -> Result<()> {
        for (id, ledger) in &ledgers.0 {
            self.db.put_ledger(&run.row.project, id, ledger).await?;
        }
        Ok(())
    }

    pub(crate) async fn charge(&mut self, run: &LockedRun, change: impl Fn(&mut Ledger)) -> Result<()> {
        let mut ledgers = self.lock_ledgers(run).await?;
        ledgers.0.iter_mut().for_each(|(_, ledger)| change(ledger));
        self.save_ledgers(run, &ledgers).await
    }

    /// Starts the clocks for an attempt. The inner error says why it may not begin.
    pub(crate) async fn admit_attempt(
        &mut self,
        run: &LockedRun,
        is_agent: bool,
    ) -> Result<std::result::Result<(), String>> {
        let (mut ledgers, now) = (self.lock_ledgers(run).await?, self.now);
        if let Some(shortage) = ledgers.0.iter().find_map(|(id, ledger)| ledger.shortage(id, is_agent, now)) {
            return Ok(Err(shortage));
        }
        ledgers.0.iter_mut().for_each(|(_, ledger)| ledger.attempt_began(now));
        self.save_ledgers(run, &ledgers).await.map(Ok)
    }

    /// How long an attempt that starts now may run.
    pub(crate) async fn time_left(&mut self, run: &LockedRun) -> Result<Option<Duration>> {
        let ledgers = self.lock_ledgers(run).await?;
        Ok(ledgers.0.iter().filter_map(|(_, ledger)| ledger.time_left(self.now)).min())
    }
}

/// Why a run may make no more model requests, if it may not.
pub(crate) async fn shortage_for_model(db: &mut Reader, run: &str, spec: &RunSpec) -> Result<Option<String>> {
    for id in spec.lineage(run) {
        if let Some(shortage) = db.ledger(&id).await?.shortage_for_model(&id) {
            return Ok(Some(shortage));
        }
    }
    Ok(None)
}
