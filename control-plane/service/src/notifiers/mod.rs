//! Adding, listing and removing notifiers.

mod sending;

use baton_engine::{BulletinKind, Interest, Troubled};
use baton_integrations::notify::{Medium, Recipient};
use baton_integrations::signing;
use baton_store::Reader;

use crate::access::{Action, Right, project_or_default};
use crate::audit::{Act, as_detail};
use crate::bulletins::check_interest;
use crate::integrations::problems_of;
use crate::vault::Sealed;
use crate::words::check_name;
use crate::work::Turn;
use crate::{Caller, ControlPlane, Error, Notice, Notifier, NotifierTerms, Page, PageRequest, Put, Result, ids};

const MANAGE_ANY: Right = Right::Maintain("manage a notifier that is not only for themselves");
const MAX_NOTIFIERS: usize = 200;
const MAX_ADDRESS_BYTES: usize = 4 << 10;

pub struct NewNotifier {
    pub name: String,
    pub medium: Medium,
    /// Without an address, one whose medium stays keeps its own.
    pub recipient: Recipient,
    /// Without kinds, the usual ones.
    pub interest: Interest,
    pub person: Option<String>,
}

pub(crate) fn channel_of_notifier(name: &str) -> String {
    format!("notifier/{name}")
}

impl ControlPlane {
    /// Also returns the secret that a webhook is signed with.
    pub async fn put_notifier(
        &self,
        caller: &Caller,
        project: &str,
        new: NewNotifier,
    ) -> Result<Put<(Notifier, String)>> {
        let project = project_or_default(project);
        let NewNotifier { name, medium, recipient, mut interest, person } = new;
        authorize_for(caller, project, person.as_deref())?;
        check_name("a notifier", &name)?;
        let earlier = self.store.read().await?.notifier(project, &name).await?;
        if earlier.as_ref().is_some_and(|it| authorize_for(caller, project, it.terms.person.as_deref()).is_err()) {
            return Err(Error::Forbidden(format!("`{name}` is another's notifier: choose another name")));
        }
        let recipient = self.completed(medium, recipient, earlier.as_ref())?;
        if interest.kinds.is_empty() {
            interest.kinds.extend(BulletinKind::USUAL);
        }
        let terms = NotifierTerms { medium, place: self.courier.check(medium, &recipient).await?, interest, person };
        let sealed = self.seal_json(&Sealed::Notifier.place(project, &name), &recipient)?;

        let mut work = self.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        work.ensure_project(caller, project).await?;
        check_terms(&mut work.db, project, &terms).await?;
        if earlier.is_none() && work.db.notifiers(project).await?.len() >= MAX_NOTIFIERS {
            return Err(Error::Refused(format!("a project may have {MAX_NOTIFIERS} notifiers: remove some")));
        }
        let (set_by, set_time) = (caller.name().to_owned(), work.now);
        let notifier =
            Notifier { project: project.to_owned(), name, terms, sealed_recipient: sealed, set_by, set_time };
        work.db.put_notifier(&notifier).await?;
        work.record(caller, project, Act::NotifierSet, &notifier.name, &as_detail(&notifier.terms)).await?;
        work.reopen_channel(project, &channel_of_notifier(&notifier.name)).await?;
        work.commit().await?;
        let secret = if medium == Medium::Webhook { recipient.secret } else { String::new() };
        Ok(Put { value: (notifier, secret), was_replaced: earlier.is_some() })
    }

    fn completed(&self, medium: Medium, given: Recipient, earlier: Option<&Notifier>) -> Result<Recipient> {
        let given = Recipient { address: given.address.trim().to_owned(), secret: given.secret.trim().to_owned() };
        if given.address.len() + given.secret.len() > MAX_ADDRESS_BYTES {
            return Err(Error::Invalid("the address is too long: check what was piped in".into()));
        }
        if !given.secret.is_empty() && !matches!(medium, Medium::Feishu | Medium::DingTalk) {
            return Err(Error::Invalid(
                "only Feishu and DingTalk take a secret after the URL: give the URL alone".into(),
            ));
        }
        let kept = earlier.filter(|earlier| earlier.terms.medium == medium).and_then(|it| self.recipient_of(it).ok());
        Ok(match (kept, medium) {
            (Some(kept), _) if given.address.is_empty() => kept,
            (Some(kept), Medium::Webhook) => Recipient { secret: kept.secret, ..given },
            (None, Medium::Webhook) => Recipient { secret: signing::secret_for(ids::long()?.as_bytes()), ..given },
            _ => given,
        })
    }

    fn recipient_of(&self, Notifier { project, name, sealed_recipient, .. }: &Notifier) -> Result<Recipient> {
        self.open_json(&Sealed::Notifier.place(project, name), sealed_recipient, name)
    }

    /// Each with what keeps its notices from arriving.
    pub async fn notifiers(
        &self,
        caller: &Caller,
        project: &str,
        page: PageRequest,
    ) -> Result<Page<(Notifier, String)>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadSettings))?;
        let mut db = self.store.read().await?;
        let problems = problems_of(&mut db, project).await?;
        let later = db.notifiers(project).await?.into_iter().filter(|notifier| notifier.name > page.token);
        let listed = later.map(|notifier| (problems.text_for(&Troubled::Notifier(notifier.name.clone())), notifier));
        Ok(page.cut(listed.map(|(problem, notifier)| (notifier, problem)).collect(), |(last, _)| last.name.clone()))
    }

    /// Newest first.
    pub async fn notices(&self, caller: &Caller, project: &str, name: &str, page: PageRequest) -> Result<Page<Notice>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadSettings))?;
        let mut db = self.store.read().await?;
        let notifier = notifier_named(&mut db, project, name).await?;
        let notices = db.notices_before(&notifier, page.number_before()?, page.limit() + 1).await?;
        Ok(page.cut(notices, |last| last.serial.to_string()))
    }

    pub async fn remove_notifier(&self, caller: &Caller, project: &str, name: &str) -> Result<()> {
        let notifier = self.manageable_notifier(caller, project, name).await?;
        let mut work = self.begin().await?;
        work.db.delete_notifier(&notifier).await?;
        work.record(caller, &notifier.project, Act::NotifierRemoved, name, "").await?;
        work.reopen_channel(&notifier.project, &channel_of_notifier(name)).await?;
        work.commit().await
    }

    async fn manageable_notifier(&self, caller: &Caller, project: &str, name: &str) -> Result<Notifier> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::KeepOwnNotifier))?;
        let notifier = notifier_named(&mut self.store.read().await?, project, name).await?;
        authorize_for(caller, project, notifier.terms.person.as_deref()).map(|()| notifier)
    }
}

fn authorize_for(caller: &Caller, project: &str, person: Option<&str>) -> Result<()> {
    caller
        .authorize(Action::In(project, if person == Some(caller.name()) { Right::KeepOwnNotifier } else { MANAGE_ANY }))
}

async fn check_terms(db: &mut Reader, project: &str, terms: &NotifierTerms) -> Result<()> {
    check_interest(db, project, &terms.interest).await?;
    let Some(name) = &terms.person else { return Ok(()) };
    let lacks_role =
        || Error::NotFound(format!("`{name:.80}` has no role in `{project}`: see `baton project members`"));
    db.role_of(name, project).await?.map(drop).ok_or_else(lacks_role)
}

async fn notifier_named(db: &mut Reader, project: &str, name: &str) -> Result<Notifier> {
    let missing = || Error::NotFound(format!("there is no notifier `{name:.80}`: `baton notify list` shows them"));
    db.notifier(project, name).await?.ok_or_else(missing)
}
