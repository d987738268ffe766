//! Each notifier sends its notices in order, and in quiet hours only the urgent ones.
//!
//! A crash after one has gone out sends it again, with the same id.

use std::time::Duration;

use baton_engine::{Bulletin, BulletinKind, RunStatus, Timestamp, Troubled, WaitingNode};
use baton_integrations::Error as Setback;
use baton_integrations::notify::Message;
use baton_store::Reader;
use baton_store::outbox::Errand;

use super::channel_of_notifier;
use crate::bulletins::{Concern, cannot_start};
use crate::integrations::problems_of;
use crate::night::hours_of;
use crate::outbox::{Next, Trip};
use crate::work::Work;
use crate::{Caller, ControlPlane, Error, Notice, NoticeState, Notifier, Result, ids};

/// Long enough for a weekend.
const TRIED_FOR: Duration = Duration::from_secs(3 * 24 * 3600);

impl Work<'_> {
    pub(crate) async fn queue_notices(
        &mut self,
        project: &str,
        bulletin: &Bulletin,
        concern: &Concern<'_>,
    ) -> Result<()> {
        for notifier in self.db.notifiers(project).await?.iter().filter(|it| it.terms.interest.covers(bulletin)) {
            if let Some(name) = &notifier.terms.person {
                let role = self.db.role_of(name, project).await?;
                if !role.is_some_and(|role| concern.includes(name, role)) {
                    continue;
                }
            }
            self.queue_notice(notifier, bulletin).await?;
        }
        Ok(())
    }

    pub(crate) async fn queue_notice(&mut self, notifier: &Notifier, bulletin: &Bulletin) -> Result<()> {
        let Notifier { project, name, .. } = notifier;
        self.db.insert_notice(notifier, &ids::long()?, bulletin, self.now).await?;
        self.send(project, channel_of_notifier(name), Errand::Notify { notifier: name.clone() });
        Ok(())
    }
}

impl Trip<'_> {
    pub(crate) async fn notify(&mut self, name: &str) -> Result<Next> {
        let mut db = self.db().await?;
        let Some(notifier) = db.notifier(self.project(), name).await? else { return Ok(Next::Nothing) };
        let (quiet_hours, now) = (hours_of(&mut db, self.project()).await?.quiet, self.plane.store.now());
        let end_of_quiet = |time: Timestamp| quiet_hours.as_ref()?.end_of(time.0).map(Timestamp);
        let Some(mut notice) = db.oldest_pending_notice(&notifier, end_of_quiet(now).is_some()).await? else {
            return Ok(end_of_quiet(now).map_or(Next::Nothing, |end| Next::Again(end.since(now))));
        };
        let is_current = is_current(&mut db, &notifier, &notice.bulletin).await?;
        drop(db);

        let mut next = Ok(Next::Again(Duration::ZERO));
        if !is_current {
            (notice.state, notice.problem) = (NoticeState::Dropped, "it was out of date".to_owned());
        } else if now.since(end_of_quiet(notice.create_time).unwrap_or(notice.create_time)) > TRIED_FOR {
            (notice.state, notice.problem) = (NoticeState::Failed, "it could not be sent within three days".to_owned());
        } else {
            let message = self.plane.message_of(self.project(), &notice);
            next = Ok(Next::Rest(notifier.terms.medium.pause()));
            (notice.state, notice.problem) = match self.plane.hand_over(&notifier, &message).await {
                Ok(()) => (NoticeState::Sent, String::new()),
                Err(Error::Outside(Setback::Refused(why))) => (NoticeState::Failed, why),
                Err(error) => {
                    let problem = error.to_string();
                    next = Err(error);
                    (NoticeState::Pending, problem)
                }
            };
        }
        let mut work = self.plane.begin().await?;
        notice.end_time = (notice.state != NoticeState::Pending).then_some(work.now);
        work.db.update_notice(&notice).await?;
        work.commit().await.and(next)
    }
}

/// Whether what it tells of still waits for someone, if it ever did.
async fn is_current(db: &mut Reader, sender: &Notifier, bulletin: &Bulletin) -> Result<bool> {
    let Bulletin { kind, troubled, run, node, task, .. } = bulletin;
    Ok(match (kind, run, node, task) {
        (_, Some(run), Some(WaitingNode { ticket, .. }), _) => {
            let state = db.node(run, ticket.node).await?.filter(|state| state.ticket == ticket.number);
            state.as_ref().and_then(BulletinKind::of_node) == Some(*kind)
        }
        (BulletinKind::RunFailed, Some(run), ..) => {
            db.run(run).await?.is_some_and(|run| run.state.status == RunStatus::Failed)
        }
        (BulletinKind::Problem, .., Some(task)) => db.task(task).await?.as_ref().is_some_and(cannot_start),
        // One that can tell of its own problem no longer has it.
        (BulletinKind::Problem, ..) if *troubled == Some(Troubled::Notifier(sender.name.clone())) => false,
        (BulletinKind::Problem, ..) => {
            let problems = problems_of(db, &sender.project).await?.0;
            problems.iter().any(|problem| troubled.as_ref() == Some(&problem.troubled))
        }
        _ => true,
    })
}

impl ControlPlane {
    /// Sends at once, and fails as a notice would.
    pub async fn test_notifier(&self, caller: &Caller, project: &str, name: &str) -> Result<()> {
        let notifier = self.manageable_notifier(caller, project, name).await?;
        let message = Message {
            id: ids::long()?,
            event: "test".to_owned(),
            project: notifier.project.clone(),
            time: self.store.now().to_string(),
            title: "A test from Baton".to_owned(),
            text: format!("{} is trying the notifier {name}.", caller.name()),
            link: self.link_to(""),
            ..Message::default()
        };
        self.hand_over(&notifier, &message).await
    }

    async fn hand_over(&self, notifier: &Notifier, message: &Message) -> Result<()> {
        let (recipient, Timestamp(now)) = (self.recipient_of(notifier)?, self.store.now());
        Ok(self.courier.send(notifier.terms.medium, &recipient, message, now).await?)
    }

    fn message_of(&self, project: &str, Notice { id, bulletin, create_time, .. }: &Notice) -> Message {
        let Bulletin { kind, title, text, task, run, node, .. } = bulletin.clone();
        let page = match (&run, &task) {
            (Some(run), _) => format!("runs/{run}"),
            (_, Some(task)) => format!("tasks/{task}"),
            _ => String::new(),
        };
        Message {
            id: id.clone(),
            event: kind.to_string(),
            project: project.to_owned(),
            time: create_time.to_string(),
            link: self.link_to(&page),
            command: command_for(bulletin),
            node: node.map(|node| node.id),
            title,
            text,
            run,
            task,
        }
    }
}

fn command_for(Bulletin { kind, run, node, task, .. }: &Bulletin) -> String {
    let node =
        node.as_ref().map(|WaitingNode { id, .. }| if id.contains('[') { format!("'{id}'") } else { id.clone() });
    match (kind, run, node, task) {
        (BulletinKind::Approval, Some(run), Some(node), _) => format!("baton approve {run} {node}"),
        (BulletinKind::Question, Some(run), Some(node), _) => format!("baton answer {run} {node} TEXT"),
        (BulletinKind::Digest, ..) => "baton digest".to_owned(),
        (_, Some(run), ..) => format!("baton status {run}"),
        (.., Some(task)) => format!("baton task show {task}"),
        _ => "baton inbox".to_owned(),
    }
}
