//! A merge or a close on the forge ends the loop, whatever the runs were doing.

use baton_engine::{Event, Landing, Principal};
use baton_integrations::{PullRequest, PullState};

use crate::outbox::Trip;
use crate::work::{Turn, Work};
use crate::{Error, Pull, PullStanding, Result};

impl Trip<'_> {
    /// Reads it from its forge, and acts on its end.
    pub(super) async fn refresh(&mut self, known: &Pull) -> Result<(Pull, PullRequest)> {
        let found = self.forge(&known.remote).await?.pull_request(known.number).await?;
        Ok((self.note_sighting(known, &found).await?, found))
    }

    pub(super) async fn note_sighting(&self, known: &Pull, found: &PullRequest) -> Result<Pull> {
        if as_seen(known, found) == *known {
            return Ok(known.clone());
        }
        let mut work = self.plane.begin().await?;
        let pull = work.note_sighting(known, found).await?;
        work.commit().await.map(|()| pull)
    }
}

impl Work<'_> {
    pub(super) async fn note_sighting(&mut self, known: &Pull, found: &PullRequest) -> Result<Pull> {
        let task = self.db.task_of_run(&known.family).await?;
        if let Some(task) = task.as_ref().filter(|_| found.state == PullState::Closed) {
            // The task may be given up, and its board comes first in the order of locking.
            self.take_turn(Turn::Board(&task.project)).await?;
        }
        let mut family = self.lock_run(&known.family).await?;
        let mut others = self.db.pulls_of_family(&known.family).await?;
        let before = others.extract_if(.., |other| other.path == known.path && other.number == known.number).next();
        let before = before.ok_or_else(|| Error::Internal("a pull request's row is gone".into()))?;
        let pull = as_seen(&before, found);
        self.db.put_pull(&pull).await?;
        // Its loop has ended. The task's next run takes the pull request over when it pushes to it.
        let is_given_up = family.pinned.spec.task.is_some()
            && task.as_ref().is_some_and(|task| task.run.as_ref() != Some(&pull.family));
        if pull.state == before.state || is_given_up {
            return Ok(pull);
        }

        let is_sibling = |other: &Pull| (&other.run, other.node) == (&pull.run, pull.node);
        let is_all_that_is_open =
            pull.node.position().is_none() && others.iter().all(|it| !it.is_open() || is_sibling(it));
        match pull.state {
            PullStanding::Merged if !others.iter().any(|other| other.is_open() && is_sibling(other)) => {
                self.land(&pull).await?
            }
            PullStanding::Closed if is_all_that_is_open => {
                let by = Principal::Outside(format!("whoever closed {}", pull.url));
                match task.filter(|task| task.run.as_ref() == Some(&pull.family) && task.stage.is_open()) {
                    Some(task) => self.drop_task(&task, by).await?,
                    None if family.row.state.status.has_ended() => {}
                    None => self.apply(&mut family, by, Event::Cancelled).await.map(drop)?,
                }
            }
            _ => {}
        }
        Ok(pull)
    }

    /// Each run above the delivery may have a loop of its own around it.
    async fn land(&mut self, pull: &Pull) -> Result<()> {
        let Pull { url, branch, head, target: into, merge_commit: commit, pushed: workspace, .. } = pull.clone();
        let mut landing = Landing { node: pull.node, child: None, workspace, url, branch, head, into, commit };
        let mut run = pull.run.clone();
        loop {
            self.post(&pull.project, &run, &Principal::System, &Event::Landed(landing.clone().into())).await?;
            let Some(mut called_by) = self.db.run_spec(&run).await?.called_by else { return Ok(()) };
            let Some(caller) = called_by.lineage.pop() else { return Ok(()) };
            (landing.node, landing.child) = (called_by.ticket.node, Some(std::mem::replace(&mut run, caller)));
        }
    }
}

/// One that was merged stays so, even if a forge's replica lags.
fn as_seen(known: &Pull, found: &PullRequest) -> Pull {
    let (state, merge_commit) = match &found.state {
        _ if known.state == PullStanding::Merged => return known.clone(),
        PullState::Open => (PullStanding::Open, String::new()),
        PullState::Merged(commit) => (PullStanding::Merged, commit.clone()),
        PullState::Closed => (PullStanding::Closed, String::new()),
    };
    Pull { head: found.head.clone(), state, merge_commit, ..known.clone() }
}
