//! Looks at pull requests: for a node that waits for their checks, and for their end.

use std::time::Duration;

use baton_engine::{Check, CheckState, ForgeReply, Objection, Sighting};
use baton_integrations::{self as outside, Forge, PullRequest, Review};

use crate::outbox::{Next, Trip};
use crate::{Delivery, Error, Pull, PullStanding, Result, RunView};

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
/// A wait notices a change after about this part of the time that it has waited.
const LOOKS_PER_AGE: u32 = 8;
/// So long after a push, a forge may still show the head before it.
const FORGE_LAG: Duration = Duration::from_secs(60);
/// After its last push, for a pull request whose runs have ended.
const WATCHED_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const POLLS_PER_IDLE_LOOK: u32 = 10;
/// They go into the run's log, and into a prompt.
const MAX_CHECKS: usize = 200;
const MAX_DETAILED_CHECKS: usize = 8;
const MAX_REVIEW_CHARS: usize = 16 << 10;

impl Trip<'_> {
    fn age(&self) -> Duration {
        self.plane.store.now().since(self.queued.create_time)
    }

    pub(super) fn pause_between_looks(&self) -> Duration {
        (self.age() / LOOKS_PER_AGE).max(SHORTEST_PAUSE).min(self.plane.poll_interval)
    }

    pub(crate) async fn watch_family(&mut self, family: &str) -> Result<Next> {
        let pulls = self.db().await?.pulls_of_family(family).await?;
        let mut is_any_open = false;
        for pull in pulls.iter().filter(|pull| pull.is_open()) {
            match self.refresh(pull).await {
                Ok((now, _)) => is_any_open |= now.is_open(),
                // It, or its repository, is gone.
                Err(Error::NotFound(_) | Error::Outside(outside::Error::NotFound(_))) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(match self.db().await?.is_family_live(family).await? {
            _ if !is_any_open => Next::Nothing,
            true => Next::Again(self.plane.poll_interval),
            false if self.age() < WATCHED_FOR => Next::Again(self.plane.poll_interval * POLLS_PER_IDLE_LOOK),
            false => Next::Nothing,
        })
    }

    /// `None` while a forge has not caught up with the last push.
    pub(super) async fn sight(&mut self, run: &RunView, branches: &[String]) -> Result<Option<ForgeReply>> {
        let mut db = self.db().await?;
        let (all, deliveries) = (db.pulls_of_family(&run.row.family).await?, db.deliveries(&run.row.family).await?);
        drop(db);
        let is_latest =
            |pull: &&Pull| all.iter().rfind(|it| (&it.path, &it.branch) == (&pull.path, &pull.branch)) == Some(pull);
        let mut sightings = Vec::new();
        for known in all.iter().filter(is_latest).filter(|pull| branches.is_empty() || branches.contains(&pull.branch))
        {
            let (pull, found) = self.refresh(known).await?;
            let heads = heads_of(&pull, &deliveries);
            let mut sighting = Sighting {
                path: pull.path,
                url: pull.url,
                branch: pull.branch,
                head: found.head.clone(),
                known_head: heads.last().cloned().unwrap_or_default(),
                is_merged: pull.state == PullStanding::Merged,
                ..Sighting::default()
            };
            match pull.state {
                PullStanding::Closed => return Ok(Some(ForgeReply::Failed(format!("{} was closed", sighting.url)))),
                PullStanding::Merged => {}
                _ if sighting.head != sighting.known_head && heads.contains(&found.head) && self.age() < FORGE_LAG => {
                    return Ok(None);
                }
                PullStanding::Open => add_judgements(&mut sighting, &*self.forge(&pull.remote).await?, &found).await?,
            }
            sightings.push(sighting);
        }
        Ok(Some(ForgeReply::Sighted(sightings)))
    }
}

/// Those that runs have pushed or taken in, oldest first.
pub(super) fn heads_of(pull: &Pull, deliveries: &[Delivery]) -> Vec<String> {
    let repository = pull.pushed.at(&pull.path).map(|checkout| &checkout.repository);
    let own = deliveries.iter().filter(|it| it.branch == pull.branch && Some(&it.repository) == repository);
    own.map(|delivery| delivery.commit.clone()).collect()
}

/// On a public repository anyone can review, so only those count who may push.
async fn add_judgements(sighting: &mut Sighting, forge: &dyn Forge, found: &PullRequest) -> Result<()> {
    let mut checks = forge.checks(found).await?;
    checks
        .sort_by_key(|check| (check.state != outside::CheckState::Failed, check.state == outside::CheckState::Passed));
    let listed = checks.into_iter().take(MAX_CHECKS).enumerate();
    sighting.checks = listed.map(|(place, check)| check_of(check, place < MAX_DETAILED_CHECKS)).collect();

    for review in forge.reviews(found).await? {
        let is_current = review.commit.as_ref().is_none_or(|commit| *commit == found.head);
        if (review.approves && !is_current) || !forge.may_write(&review.author).await? {
            continue;
        }
        match review.approves {
            true => sighting.approvers.push(review.author),
            false => sighting.objections.push(objection_of(review, &found.url)),
        }
    }
    Ok(())
}

fn check_of(outside::Check { name, state, url, details }: outside::Check, has_room: bool) -> Check {
    let (state, details) = match state {
        outside::CheckState::Pending => (CheckState::Pending, String::new()),
        outside::CheckState::Passed => (CheckState::Passed, String::new()),
        outside::CheckState::Failed if has_room => (CheckState::Failed, format!("{url}\n{details}")),
        outside::CheckState::Failed => (CheckState::Failed, url),
    };
    Check { name: name.replace(char::is_control, " "), state, details: details.trim().replace('\0', "") }
}

fn objection_of(Review { id, author, mut text, remarks, .. }: Review, url: &str) -> Objection {
    for remark in remarks {
        let line = remark.line.map(|line| format!(":{line}")).unwrap_or_default();
        text += &format!("\n\n{}{line}: {}", remark.file, remark.text);
    }
    let text = text.trim().replace('\0', "").chars().take(MAX_REVIEW_CHARS).collect();
    Objection { id: format!("{url} {id}"), author, text }
}
