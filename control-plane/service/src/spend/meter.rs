//! Each model request: its permit before, its record after, and the sums of those records.

use baton_engine::lease::{Lease, Phase};
use baton_engine::{Event, Payment, UsageWindow};

use super::budgets::Spender;
use crate::access::{Action, Right, project_or_default};
use crate::metrics::Observation;
use crate::words::printable;
use crate::{
    Caller, ControlPlane, Error, ModelRequest, Page, PageRequest, Result, Tokens, UsageGroup, UsageQuery, accounts,
    attempts,
};

const MAX_MODEL_CHARS: usize = 200;
/// Far above any context. A server that claims more must not overflow the sums.
const MAX_TOKENS: u64 = 1 << 30;

pub(crate) fn payment_for(subscription: bool) -> Payment {
    if subscription { Payment::Tokens } else { Payment::Dollars }
}

impl ControlPlane {
    /// A gateway asks before each model request, so holds and budgets bind the whole fleet.
    pub async fn request_permit(&self, caller: &Caller, lease: &Lease) -> Result<()> {
        caller.authorize(Action::Execute)?;
        let mut db = self.store.read().await?;
        let attempt = attempts::held(&mut db, caller, lease).await?;
        let run = db.run(&attempt.run).await?.filter(|_| attempt.hold.phase == Phase::Running);
        let (Some(run), Some(ticket)) = (run, attempt.ticket()) else { return Err(Error::StaleLease) };

        let (payer, pinned) = (attempts::payer_of(&attempt)?, self.pins.of(&mut db, &run).await?);
        let spender =
            Spender { run: &run, pinned: &pinned, node: ticket.node, payment: payment_for(payer.subscription) };
        if let Some(shortage) = spender.shortage(&mut db, self.store.now()).await? {
            return Err(Error::OutOfBudget(shortage));
        }
        accounts::check_open(db.account(&run.project, &payer.account).await?, &attempt, payer)
    }

    pub async fn record_usage(
        &self,
        caller: &Caller,
        lease: &Lease,
        request: ModelRequest,
        requested: &str,
        windows: &[UsageWindow],
    ) -> Result<()> {
        caller.authorize(Action::Execute)?;
        let (mut request, requested) = (within_bounds(request), plain_name(requested));
        let mut work = self.begin().await?;
        let (mut run, mut attempt) = work.lock_lease(caller, lease).await?;
        let (payer, ticket) = (attempts::payer_of(&attempt)?.clone(), attempt.ticket().ok_or(Error::StaleLease)?);
        if self.prices.of(&mut work.db, &request.model).await?.is_none()
            && self.prices.of(&mut work.db, &requested).await?.is_some()
        {
            request.model = requested;
        }
        let spend = self.prices.spend(&mut work.db, &request, payer.subscription).await?;
        if work.db.insert_model_request((&attempt, &payer), &request, spend, work.now).await? {
            attempt.spend = attempt.spend + spend;
            work.db.update_attempt(&attempt).await?;
            work.charge(&run, |ledger| ledger.spend = ledger.spend + spend).await?;
            work.apply(&mut run, caller.principal(), Event::Spent { node: ticket.node, spend }).await?;
            if request.tokens.output > 0 {
                work.end_canary(&attempt, &payer).await?;
            }
            work.keep_pace((&attempt, &payer), spend.tokens, windows).await?;
            work.observe(Observation::Spent { project: attempt.project.clone(), spend });
            work.db.add_daily_spend(&attempt.project, spend, work.now).await?;
        }
        work.commit().await
    }

    pub async fn usage(
        &self,
        caller: &Caller,
        project: &str,
        query: UsageQuery,
        page: PageRequest,
    ) -> Result<Page<UsageGroup>> {
        let mut project = project_or_default(project).to_owned();
        if let Some(id) = &query.family {
            let run = self.readable_run(caller, id).await?.row;
            if run.caller.is_some() {
                return Err(Error::Refused(format!("its usage counts for the run {}: name that one", run.family)));
            }
            project = run.project;
        }
        caller.authorize(Action::In(&project, Right::ReadSettings))?;
        let groups = self.store.read().await?.usage(&project, &query, &page.token, page.limit() + 1).await?;
        Ok(page.cut(groups, |group| group.name.clone()))
    }
}

fn plain_name(model: &str) -> String {
    let name = printable(model, MAX_MODEL_CHARS);
    if name.is_empty() { "unknown".to_owned() } else { name }
}

fn within_bounds(ModelRequest { number, model, tokens }: ModelRequest) -> ModelRequest {
    let Tokens { input, output, cache_read, cache_write, cache_write_long } = tokens;
    let [input, output, cache_read, cache_write, cache_write_long] =
        [input, output, cache_read, cache_write, cache_write_long].map(|count| count.min(MAX_TOKENS));
    ModelRequest {
        number,
        model: plain_name(&model),
        tokens: Tokens { input, output, cache_read, cache_write, cache_write_long },
    }
}
