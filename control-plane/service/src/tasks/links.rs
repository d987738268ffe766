//! Links between tasks, which never go round in a circle.

use std::collections::{BTreeMap, VecDeque};

use baton_engine::board::Stage;
use baton_store::Reader;

use super::{no_task, text};
use crate::signals::Topic;
use crate::work::Work;
use crate::{Caller, Error, Happening, Link, LinkKind, Result, Task};

const MAX_LINKS: usize = 200;

/// Follows a link from one of its ends, or not at all.
type Step = fn(&Link) -> Option<(&String, &String)>;

/// From a task to one that must be done before it is.
fn awaited(link: &Link) -> Option<(&String, &String)> {
    match link.kind {
        LinkKind::BlockedBy => Some((&link.task, &link.other)),
        LinkKind::Parent => Some((&link.other, &link.task)),
        LinkKind::DerivedFrom | LinkKind::DiscoveredFrom => None,
    }
}

pub(super) fn awaiting(link: &Link) -> Option<(&String, &String)> {
    awaited(link).map(|(later, earlier)| (earlier, later))
}

pub(super) fn subtask(link: &Link) -> Option<(&String, &String)> {
    (link.kind == LinkKind::Parent).then_some((&link.other, &link.task))
}

pub(super) fn parent(link: &Link) -> Option<(&String, &String)> {
    (link.kind == LinkKind::Parent).then_some((&link.task, &link.other))
}

pub(super) fn blocker(link: &Link) -> Option<(&String, &String)> {
    (link.kind == LinkKind::BlockedBy).then_some((&link.task, &link.other))
}

fn origin(link: &Link) -> Option<(&String, &String)> {
    awaited(link).is_none().then_some((&link.task, &link.other))
}

/// The keys that are one step from this one.
pub(super) fn next(links: &[Link], key: &str, step: Step) -> Vec<String> {
    links.iter().filter_map(step).filter(|(from, _)| *from == key).map(|(_, to)| to.clone()).collect()
}

/// All that are any number of steps away, each with the one before it.
pub(super) async fn reach(db: &mut Reader, start: &str, step: Step) -> Result<BTreeMap<String, String>> {
    let (mut reached, mut unvisited) = (BTreeMap::new(), VecDeque::from([start.to_owned()]));
    while let Some(key) = unvisited.pop_front() {
        for found in next(&db.links_of(&key).await?, &key, step) {
            if !reached.contains_key(&found) {
                reached.insert(found.clone(), key.clone());
                unvisited.push_back(found);
            }
        }
    }
    Ok(reached)
}

impl Work<'_> {
    /// Hold the board's turn.
    pub(super) async fn link(&mut self, caller: &Caller, task: &Task, link: Link) -> Result<()> {
        let link = self.resolved(task, link).await?;
        let links = self.db.links_of(&task.key).await?;
        if links.contains(&link) {
            return Ok(());
        }
        if links.len().max(self.db.links_of(&link.other).await?.len()) >= MAX_LINKS {
            return Err(Error::Refused(format!("a task may have {MAX_LINKS} links")));
        }
        match (link.kind, next(&links, &task.key, parent).first()) {
            (LinkKind::BlockedBy, _) => text::check_unstarted(task, "block it")?,
            (LinkKind::Parent, Some(present)) => {
                return Err(Error::Refused(format!("{} has the parent {present}: unlink that first", task.key)));
            }
            (LinkKind::Parent, None) => self.authorize_split(caller, &link.other).await?,
            _ => {}
        }
        self.check_for_cycle(&link).await?;
        self.db.insert_link(&task.project, &link).await?;
        self.note_link(caller, task, &link, "linked it").await
    }

    pub(super) async fn unlink(&mut self, caller: &Caller, task: &Task, link: Link) -> Result<()> {
        let link = self.resolved(task, link).await?;
        if !self.db.delete_link(&link).await? {
            let remedy = format!("`baton task show {}` lists its links", task.key);
            return Err(Error::NotFound(format!("{} is not {}: {remedy}", task.key, words_for(&link))));
        }
        self.note_link(caller, task, &link, "took a link away").await
    }

    async fn resolved(&mut self, task: &Task, link: Link) -> Result<Link> {
        if !link.task.is_empty() && !link.task.eq_ignore_ascii_case(&task.key) {
            return Err(Error::Invalid("a link starts at the task that the request is about".into()));
        }
        let other =
            self.db.task(&link.other.trim().to_uppercase()).await?.filter(|other| other.project == task.project);
        Ok(Link { task: task.key.clone(), kind: link.kind, other: other.ok_or_else(|| no_task(&link.other))?.key })
    }

    async fn check_for_cycle(&mut self, link: &Link) -> Result<()> {
        let step: Step = if awaited(link).is_some() { awaited } else { origin };
        let Some((from, to)) = step(link) else { return Ok(()) };
        let reached = reach(&mut self.db, to, step).await?;
        if from != to && !reached.contains_key(from) {
            return Ok(());
        }
        let mut circle: Vec<_> =
            std::iter::successors(Some(from), |key| reached.get(*key)).map(String::as_str).collect();
        circle.push(from);
        circle.reverse();
        let verb = if awaited(link).is_some() { " waits for " } else { " comes from " };
        Err(Error::Refused(format!("the tasks would go round in a circle: {}", circle.join(verb))))
    }

    async fn note_link(&mut self, caller: &Caller, task: &Task, link: &Link, act: &str) -> Result<()> {
        self.raise(Topic::Tasks);
        self.note(task, &caller.principal(), Happening::Change(format!("{act}: {}", words_for(link)))).await
    }
}

fn words_for(Link { kind, other, .. }: &Link) -> String {
    match kind {
        LinkKind::BlockedBy => format!("blocked by {other}"),
        LinkKind::Parent => format!("a part of {other}"),
        LinkKind::DerivedFrom => format!("derived from {other}"),
        LinkKind::DiscoveredFrom => format!("discovered from {other}"),
    }
}

/// One that the task waits for, and that nobody has started or is going to.
pub(crate) async fn idle_blocker(db: &mut Reader, key: &str) -> Result<Option<Task>> {
    for other in next(&db.links_of(key).await?, key, blocker) {
        if let Some(idle) = db.task(&other).await?.filter(|task| matches!(task.stage, Stage::Backlog | Stage::Dropped))
        {
            return Ok(Some(idle));
        }
    }
    Ok(None)
}
