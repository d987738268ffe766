//! How the work on finished tasks went, by SOP and by role.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use baton_engine::learning::Share;
use baton_engine::{Spend, Timestamp};
use baton_store::tasks::RoleWork;

use crate::access::{Action, Right, project_or_default};
use crate::{Caller, ControlPlane, Result};

const TASKS_COUNTED: usize = 10_000;

pub struct WorkReport {
    pub sops: Vec<WorkGroup>,
    pub roles: Vec<WorkGroup>,
}

#[derive(Debug, PartialEq)]
pub struct WorkGroup {
    pub name: String,
    pub tasks: u32,
    /// The median.
    pub lead_time: Duration,
    /// Send-backs for each task.
    pub send_back_rate: f64,
    pub first_pass: Share,
    pub usd: f64,
}

/// One task, or one role's part in it.
struct Part {
    lead_millis: u64,
    send_backs: u64,
    nano_usd: u64,
}

impl ControlPlane {
    pub async fn report_work(&self, caller: &Caller, project: &str, since: Timestamp) -> Result<WorkReport> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadSettings))?;
        let mut db = self.store.read().await?;
        let shipped = db.shipped_since(project, since, TASKS_COUNTED).await?;
        let lead_times: HashMap<_, _> = shipped.iter().map(|task| (&task.key, task.lead_millis)).collect();

        let of_role = |RoleWork { task, role, send_backs, nano_usd }| {
            Some((role, Part { lead_millis: *lead_times.get(&task)?, send_backs, nano_usd }))
        };
        let roles = groups(db.role_work_since(project, since).await?.into_iter().filter_map(of_role));
        let sops = groups(shipped.into_iter().map(|task| {
            (
                task.sop,
                Part { lead_millis: task.lead_millis, send_backs: task.send_backs, nano_usd: task.spend.nano_usd },
            )
        }));
        Ok(WorkReport { sops, roles })
    }
}

fn groups(parts: impl Iterator<Item = (String, Part)>) -> Vec<WorkGroup> {
    let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
    parts.for_each(|(name, part)| by_name.entry(name).or_default().push(part));
    by_name.into_iter().map(|(name, parts)| group(name, parts)).collect()
}

/// `parts` is not empty.
fn group(name: String, mut parts: Vec<Part>) -> WorkGroup {
    parts.sort_by_key(|part| part.lead_millis);
    let (count, sum) = (parts.len(), |of: fn(&Part) -> u64| parts.iter().map(of).sum::<u64>());
    WorkGroup {
        name,
        tasks: count as u32,
        lead_time: Duration::from_millis(parts[(count - 1) / 2].lead_millis.midpoint(parts[count / 2].lead_millis)),
        send_back_rate: sum(|part| part.send_backs) as f64 / count as f64,
        first_pass: parts.iter().map(|part| part.send_backs == 0).collect(),
        usd: Spend { nano_usd: sum(|part| part.nano_usd), ..Spend::default() }.usd(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_has_the_median_lead_time_and_rates_for_each_task() {
        let part = |(lead_millis, send_backs)| Part { lead_millis, send_backs, nano_usd: 500_000_000 };
        let parts = [(9000, 0), (1000, 3), (2000, 0), (4000, 0)].map(part).into();
        let (name, lead_time) = ("fix".to_owned(), Duration::from_secs(3));
        let expected = WorkGroup {
            name,
            tasks: 4,
            lead_time,
            send_back_rate: 0.75,
            first_pass: Share { count: 3, of: 4 },
            usd: 2.0,
        };
        assert_eq!(group("fix".into(), parts), expected);
    }
}
