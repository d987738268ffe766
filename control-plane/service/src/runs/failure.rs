//! Why a run has failed.

use baton_engine::{NodeKey, NodeState, Procedure};
use baton_sop::NodeKind;
use baton_store::Reader;

use super::run_named;
use crate::{ControlPlane, Result, Run};

const NODES_READ: usize = 200;

/// A line for each node that has failed it.
pub(crate) async fn why_it_failed(db: &mut Reader, run: &Run, procedure: &Procedure) -> Result<String> {
    let broken = broken_nodes(db, run).await?.into_iter();
    let reasons = broken.map(|(key, state)| format!("{}: {}", procedure.name(key), state.reason));
    Ok(reasons.chain([run.state.reason.clone()]).collect::<Vec<_>>().join("\n").trim().to_owned())
}

impl ControlPlane {
    /// An exit code says little, so this adds what the script printed last. It is the second line, since lists show few.
    pub(crate) async fn with_last_line(&self, db: &mut Reader, run: &Run, why: String) -> Result<String> {
        let Some(printed) = self.printed_last(db, run.clone()).await? else { return Ok(why) };
        Ok(match why.split_once('\n') {
            Some((first, rest)) => format!("{first}\n{printed}\n{rest}"),
            None => format!("{why}\n{printed}"),
        })
    }

    /// By the first script that has failed the run, or else one that it has called.
    async fn printed_last(&self, db: &mut Reader, mut run: Run) -> Result<Option<String>> {
        loop {
            let (pinned, broken) = (self.pins.of(db, &run).await?, broken_nodes(db, &run).await?);
            let is_script = |key: &NodeKey| matches!(pinned.procedure.node(*key).kind, NodeKind::Run { .. });
            if let Some(key) = broken.iter().map(|(key, _)| *key).find(is_script) {
                let latest = db.node_attempts(&run.id, key..=key).await?.pop();
                let line = latest.map(|latest| latest.attempt.last_line).filter(|line| !line.is_empty());
                return Ok(line.map(|line| format!("`{}` printed last: {line}", pinned.procedure.name(key))));
            }
            let Some(child) = broken.iter().find_map(|(_, state)| state.child_runs.last()) else { return Ok(None) };
            run = run_named(db, child).await?;
        }
    }
}

/// A `for_each` node is left out, since its instances say more.
async fn broken_nodes(db: &mut Reader, run: &Run) -> Result<Vec<(NodeKey, NodeState)>> {
    let mut nodes = db.current_nodes(&run.id, NODES_READ).await?;
    nodes.retain(|(_, state)| state.is_broken() && state.instance_count().is_none());
    Ok(nodes)
}
