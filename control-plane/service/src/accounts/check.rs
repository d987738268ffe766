//! Whether a new run's agents have accounts.

use std::collections::BTreeSet;

use baton_engine::Timestamp;
use baton_engine::placement::{Demand, Obstacle, Owner};
use baton_sop::Choice;
use baton_store::Reader;

use crate::{Error, Result, fleet};

/// Each agent comes with whether its runtime and model are known before the run. A missing runner or a
/// hold is no reason to refuse: the node waits.
pub(crate) async fn check_choices(
    db: &mut Reader,
    owner: Owner,
    agents: BTreeSet<(Vec<Choice>, bool)>,
    now: Timestamp,
) -> Result<()> {
    if agents.is_empty() {
        return Ok(());
    }
    let mut accounts = db.accounts(&owner.project).await?;
    accounts.retain(|account| account.terms.serves(&owner.person));
    let fleet = fleet::read_fleet(db, [owner.project.clone()].into(), now).await?;
    for (choices, is_settled) in agents {
        let mut names = choices.iter().flat_map(|choice| &choice.accounts);
        if let Some(name) = names.find(|name| !accounts.iter().any(|account| account.terms.is_called(name))) {
            return Err(super::no_account(&owner.project, name));
        }
        let names_no_runtime = choices.iter().all(|choice| choice.runtime.is_none());
        let unpaired = fleet.check(&Demand { owner: owner.clone(), choices, ..Demand::default() }).err();
        let unpaired = unpaired.filter(|obstacle| is_settled && matches!(obstacle, Obstacle::Unpaired { .. }));
        if accounts.is_empty() && (names_no_runtime || unpaired.is_some()) {
            let project = &owner.project;
            return Err(Error::NoAccount(format!(
                "the project `{project}` has no model account: add one with `baton account add`"
            )));
        }
        if let Some(obstacle) = unpaired {
            return Err(Error::Refused(obstacle.to_string()));
        }
    }
    Ok(())
}
