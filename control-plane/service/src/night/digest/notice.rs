//! The digest as a notice, when work hours begin.

use baton_engine::{Bulletin, BulletinKind, Timestamp};
use baton_sop::one_line;

use super::{Digest, DigestEntry};
use crate::bulletins::headline;
use crate::night::{hours_of, last_night};
use crate::outbox::{Next, Trip};
use crate::tasks::Audience;
use crate::{InboxItem, Notifier, Result};

/// The shortest message that a chat takes has room for about so much.
const LINES_PER_LIST: usize = 4;
const LINE_CHARS: usize = 200;

impl Trip<'_> {
    pub(crate) async fn send_digest(&mut self) -> Result<Next> {
        let (project, now, mut db) = (self.project(), self.plane.store.now(), self.db().await?);
        let work_hours = hours_of(&mut db, project).await?.work;
        let due = work_hours.and_then(|hours| hours.next_start(self.queued.create_time.0)).map(Timestamp);
        let Some(due) = due else { return Ok(Next::Nothing) };
        if now < due {
            return Ok(Next::Again(due.since(now)));
        }
        let since = last_night(&mut db, project, due).await?.map_or(self.queued.create_time, |night| night.start);
        let digest = self.plane.digest_since(&mut db, project, since).await?;
        let waiting = self.plane.waiting_for(&mut db, project, Audience::Team).await?;
        let for_team = digest.clone().with_waiting(waiting).bulletin(Audience::Team);

        let mut notices = Vec::new();
        for notifier in db.notifiers(project).await?.into_iter().filter(|it| it.terms.interest.covers(&for_team)) {
            let Some(name) = &notifier.terms.person else {
                notices.push((notifier, for_team.clone()));
                continue;
            };
            if let Some(role) = db.role_of(name, project).await? {
                let person = Audience::Person(name, role);
                let own = digest.clone().with_waiting(self.plane.waiting_for(&mut db, project, person).await?);
                let bulletin = own.bulletin(person);
                notices.push((notifier, bulletin));
            }
        }
        drop(db);
        self.queue_digests(&for_team, notices).await
    }

    /// The next is planned in the same transaction, so a crash neither loses one nor sends it twice.
    async fn queue_digests(&self, for_team: &Bulletin, notices: Vec<(Notifier, Bulletin)>) -> Result<Next> {
        let mut work = self.plane.begin().await?;
        work.fire_for_bulletin(self.project(), for_team).await?;
        for (notifier, bulletin) in notices {
            work.queue_notice(&notifier, &bulletin).await?;
        }
        work.plan_digest(self.project());
        work.commit().await.map(|()| Next::Nothing)
    }
}

impl Digest {
    fn bulletin(&self, audience: Audience<'_>) -> Bulletin {
        let Self { shipped, waiting, failed, under_way, holds, spend, since, .. } = self;
        let whom = if matches!(audience, Audience::Team) { "people" } else { "you" };
        let (kind, usd) = (BulletinKind::Digest, spend.usd());
        let counts =
            format!("{} shipped, {} waiting for {whom}, {} failed", shipped.len(), waiting.len(), failed.len());
        let paragraphs = [
            list("Held", holds.clone()),
            list(&format!("Waiting for {whom}"), waiting.iter().map(line_of_item).collect()),
            list("Failed", failed.iter().map(line_of_entry).collect()),
            list("Shipped", shipped.iter().map(line_of_entry).collect()),
            format!("Other tasks under way: {under_way}. Since {since}: ${usd:.2}, {} tokens.", spend.tokens),
        ];
        let paragraphs: Vec<_> = paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty()).collect();
        Bulletin::new(kind, format!("{}: {counts}, ${usd:.2}", headline(kind)), paragraphs.join("\n\n"))
    }
}

/// Empty without any line.
fn list(title: &str, lines: Vec<String>) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let shown = lines.iter().take(LINES_PER_LIST).map(|line| format!("\n- {}", shortened(&one_line(line))));
    let rest = (lines.len() > LINES_PER_LIST).then(|| format!("\n- and {} more", lines.len() - LINES_PER_LIST));
    format!("{title}{}", shown.chain(rest).collect::<String>())
}

/// In the middle, since a line begins with what it is about, and ends with the cause or the remedy.
fn shortened(line: &str) -> String {
    let Some(excess) = line.chars().count().checked_sub(LINE_CHARS + 1) else { return line.to_owned() };
    let start = LINE_CHARS / 3;
    format!("{line:.start$}…{}", line.chars().skip(start + excess + 1).collect::<String>())
}

fn line_of_item(InboxItem { task, run, title, text, .. }: &InboxItem) -> String {
    line(task.as_ref().or(run.as_ref()), title, text)
}

fn line_of_entry(DigestEntry { task, run, title, detail, .. }: &DigestEntry) -> String {
    line(task.as_ref().or(run.as_ref()), title, detail)
}

fn line(name: Option<&String>, title: &str, detail: &str) -> String {
    let subject = name.map_or(title.to_owned(), |name| format!("{name} {title:.40}"));
    if detail.is_empty() { subject } else { format!("{subject}: {detail}") }
}
