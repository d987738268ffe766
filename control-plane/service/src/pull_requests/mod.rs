//! The forge's part of a run. Each write follows a read of whether it has taken place, so none takes place twice.

mod ending;
mod merge;
mod propose;
mod text;
mod watch;

use baton_engine::{Event, ForgeReply, ForgeRequest, Home, NodeKey, Principal, Ticket};
use baton_integrations::{Error as Setback, Forge, Thread};

use crate::night::is_stopped;
use crate::outbox::{Next, Trip};
use crate::runs::run_named;
use crate::{Error, Result, RunView};

impl Trip<'_> {
    pub(crate) async fn answer(&mut self, run: &str, ticket: Ticket, request: &ForgeRequest) -> Result<Next> {
        let mut db = self.db().await?;
        if !db.node(run, ticket.node).await?.is_some_and(|node| node.awaits_forge(ticket.number)) {
            return Ok(Next::Nothing);
        }
        if matches!(request, ForgeRequest::Merge { .. }) && is_stopped(&mut db, self.project()).await? {
            return Ok(Next::Again(self.plane.poll_interval));
        }
        let row = run_named(&mut db, run).await?;
        let run = &self.plane.view_of(&mut db, row).await?;
        drop(db);

        let outcome = match request {
            ForgeRequest::Propose { branch, targets, title, pushed } => {
                self.propose(run, ticket.node, propose::Submission { branch, targets, title, pushed }).await
            }
            ForgeRequest::Watch { branches } => self.sight(run, branches).await,
            ForgeRequest::Merge { heads, found_in } => self.merge(run, heads, found_in).await,
            ForgeRequest::Review { judges, message } => {
                self.post_review(run, ticket.node, judges, message).await.map(Some)
            }
        };
        let (reply, next) = match outcome {
            Ok(done @ Some(ForgeReply::Done { .. })) => (done, Ok(Next::Nothing)),
            Ok(reply) => (reply, Ok(Next::Again(self.pause_between_looks()))),
            Err(error) if error.is_ours() => return Err(error),
            // A token can be replaced, and the node's timeout bounds the wait.
            Err(error @ Error::Outside(Setback::Limited { .. } | Setback::Unavailable(_) | Setback::Denied(_))) => {
                (Some(ForgeReply::Delayed(error.to_string())), Err(error))
            }
            Err(error) => (Some(ForgeReply::Failed(error.to_string())), Ok(Next::Nothing)),
        };
        if let Some(reply) = reply {
            let mut work = self.plane.begin().await?;
            let mut locked = work.lock_run(&run.row.id).await?;
            work.apply(&mut locked, Principal::System, Event::ForgeReplied { ticket, reply }).await?;
            work.commit().await?;
        }
        next
    }

    /// A run has one comment for each such node, however often that runs.
    async fn post_review(
        &mut self,
        run: &RunView,
        node: NodeKey,
        judges: &[NodeKey],
        message: &str,
    ) -> Result<ForgeReply> {
        let started_on = |home: &Home| Some((home.remote.clone()?, home.pull_request()?));
        let Some((remote, number)) = run.spec().homes.values().find_map(started_on) else {
            return Ok(ForgeReply::Failed(
                "there is no pull request to post on: start the run with `--pull-request`".into(),
            ));
        };
        let text = self.plane.review_text(&mut self.db().await?, run, judges, message).await?;
        let forge = self.forge(&remote).await?;
        let url = forge.pull_request(number).await?.url;
        let mark = format!("review/{}/{}", run.row.id, node.0);
        if let Some(text) = text {
            put_comment(&*forge, number, &mark, &text).await?;
        }
        Ok(ForgeReply::Done { url, commit: None })
    }
}

/// A pull request has one comment with each mark.
async fn put_comment(forge: &dyn Forge, number: u64, mark: &str, text: &str) -> Result<()> {
    let thread = Thread::PullRequest(number);
    match forge.comments(&thread).await?.iter().find(|comment| comment.mark.as_deref() == Some(mark)) {
        Some(comment) if comment.text.trim() == text.trim() => {}
        Some(comment) => forge.edit_comment(&thread, comment, text).await?,
        None => forge.add_comment(&thread, mark, text).await?,
    }
    Ok(())
}
