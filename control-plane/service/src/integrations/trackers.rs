//! Adding and removing trackers.

use baton_engine::Troubled;
use baton_sop::{TaskType, names};
use baton_store::outbox::Errand;
use baton_store::tasks::{Recipe, SopOfTask};
use baton_store::trackers::TrackerProgress;

use super::credentials::{Credentials, checked_token, web_url};
use super::{Integration, Webhook, channel_of_tracker, check_access, problems_of, remote_named};
use crate::access::{Action, Right, project_or_default};
use crate::audit::{Act, as_detail};
use crate::tasks::check_recipe;
use crate::vault::Sealed;
use crate::words::check_name;
use crate::work::Turn;
use crate::{Caller, ControlPlane, Error, Page, PageRequest, Put, Result, Tracker, TrackerTerms, ids};

const MANAGE_TRACKERS: Right = Right::Maintain("add or remove trackers");
const MAX_TRACKERS: usize = 200;
const MAX_AUTHORS: usize = 1000;
const MAX_LABEL_CHARS: usize = 100;

impl ControlPlane {
    /// With an empty token, one whose site stays keeps its own.
    pub async fn put_tracker(
        &self,
        caller: &Caller,
        project: &str,
        (name, terms): (String, TrackerTerms),
        token: &str,
    ) -> Result<Put<(Tracker, Option<Webhook>)>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, MANAGE_TRACKERS))?;
        let terms = checked_terms(&name, terms)?;
        let earlier = self.store.read().await?.tracker(project, &name).await?;
        let credentials = self.credentials_for(&terms, checked_token(token)?, earlier.as_ref())?;
        let tracker = Tracker {
            project: project.to_owned(),
            sealed_credentials: self.seal_json(&Sealed::Tracker.place(project, &name), &credentials)?,
            name,
            terms,
            progress: TrackerProgress::default(),
            set_by: caller.name().to_owned(),
            set_time: self.store.now(),
        };
        self.check_tracker(&tracker).await?;

        let mut work = self.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        remote_named(&mut work.db, project, &tracker.terms.remote).await?;
        if earlier.is_none() && work.db.trackers(project).await?.len() >= MAX_TRACKERS {
            return Err(Error::Refused(format!("a project may have {MAX_TRACKERS} trackers: use several projects")));
        }
        // What changed while its token was out of date is still to be read.
        let cursor = earlier
            .as_ref()
            .and_then(|earlier| earlier.progress.cursor.filter(|_| earlier.terms.jira == tracker.terms.jira));
        work.db
            .put_tracker(&Tracker {
                progress: TrackerProgress { cursor, ..TrackerProgress::default() },
                ..tracker.clone()
            })
            .await?;
        let (name, channel) = (&tracker.name, channel_of_tracker(&tracker));
        if tracker.terms.jira.is_some() {
            work.reopen_channel(project, &channel).await?;
        }
        work.send(project, channel, Errand::PollTracker { name: name.clone() });
        work.record(caller, project, Act::TrackerSet, name, &as_detail(&tracker.terms)).await?;
        work.commit().await?;
        let webhook = tracker
            .terms
            .jira
            .as_ref()
            .map(|_| Webhook::new(project, Integration::Trackers, name, credentials.webhook_secret));
        Ok(Put { value: (tracker, webhook), was_replaced: earlier.is_some() })
    }

    fn credentials_for(&self, terms: &TrackerTerms, token: String, earlier: Option<&Tracker>) -> Result<Credentials> {
        let site_of = |terms: &TrackerTerms| terms.jira.as_ref().map(|jira| jira.url.clone());
        let same_site = earlier.filter(|earlier| site_of(&earlier.terms) == site_of(terms));
        let mut credentials = match same_site.and_then(|earlier| self.credentials_of_tracker(earlier).ok()) {
            Some(kept) => kept,
            None => Credentials { webhook_secret: ids::long()?, ..Credentials::default() },
        };
        match (&terms.jira, token.is_empty()) {
            (Some(_), false) => credentials.token = token,
            (Some(_), true) if credentials.token.is_empty() => {
                return Err(Error::Invalid("Jira needs a token: pipe one in".into()));
            }
            (None, false) => {
                return Err(Error::Invalid("a forge's issues are read with the repository's token".into()));
            }
            _ => {}
        }
        Ok(credentials)
    }

    /// Fails for what would keep every issue from becoming a task.
    async fn check_tracker(&self, tracker: &Tracker) -> Result<()> {
        let mut db = self.store.read().await?;
        let remote = remote_named(&mut db, &tracker.project, &tracker.terms.remote).await?;
        if let Some(sop) = &tracker.terms.sop {
            let recipe = Recipe { sop: SopOfTask::Name(sop.clone()), ..Recipe::default() };
            check_recipe(&mut db, &tracker.project, &recipe, TaskType::Feature).await?;
        }
        drop(db);
        let service = if tracker.terms.jira.is_some() { self.jira_of(tracker)? } else { self.forge_of(&remote)? };
        check_access(&*service).await.map(drop)
    }

    /// Each with what keeps Baton from using it.
    pub async fn trackers(&self, caller: &Caller, project: &str, page: PageRequest) -> Result<Page<(Tracker, String)>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadSettings))?;
        let mut db = self.store.read().await?;
        let problems = problems_of(&mut db, project).await?;
        let with_problem = |tracker: Tracker| {
            let problem = problems.text_for(&Troubled::Tracker(tracker.name.clone()));
            (tracker, problem)
        };
        let later = db.trackers(project).await?.into_iter().filter(|tracker| tracker.name > page.token);
        Ok(page.cut(later.map(with_problem).collect(), |(tracker, _)| tracker.name.clone()))
    }

    pub async fn remove_tracker(&self, caller: &Caller, project: &str, name: &str) -> Result<()> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, MANAGE_TRACKERS))?;
        let mut work = self.begin().await?;
        if !work.db.delete_tracker(project, name).await? {
            return Err(Error::NotFound(format!("there is no tracker `{name:.80}`: `baton tracker list` shows them")));
        }
        work.hasten(project, &Errand::PollTracker { name: name.to_owned() });
        work.record(caller, project, Act::TrackerRemoved, name, "").await?;
        work.commit().await
    }
}

fn checked_terms(name: &str, mut terms: TrackerTerms) -> Result<TrackerTerms> {
    terms.label = terms.label.trim().to_owned();
    terms.authors = terms.authors.iter().map(|author| author.trim().trim_start_matches('@').to_owned()).collect();
    terms.authors.retain(|author| !author.is_empty());
    let is_label = (1..=MAX_LABEL_CHARS).contains(&terms.label.chars().count()) && !terms.label.contains(',');
    let is_site = |url: &str| web_url(url).is_some_and(|url| url.password().is_none());
    check_name("a tracker", name)?;
    let problem = match &terms.jira {
        _ if !is_label => format!("a tracker has one label, of up to {MAX_LABEL_CHARS} characters and without a comma"),
        _ if terms.authors.len() > MAX_AUTHORS => format!("a tracker may name {MAX_AUTHORS} authors"),
        Some(jira) if !is_site(&jira.url) => "write Jira's address like https://example.atlassian.net".to_owned(),
        Some(jira) if !names::is_variable(&jira.project) => "name the Jira project by its key, like WEB".to_owned(),
        _ => return Ok(terms),
    };
    Err(Error::Invalid(problem))
}
