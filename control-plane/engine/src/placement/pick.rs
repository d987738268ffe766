//! Which runtime and account an agent gets.
//!
//! Its choices, and the accounts that each names, are tried in order. It goes on to the next only
//! where there is no runner or the account is held: one that is merely busy is waited for.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use baton_sop::Choice;
use serde::{Deserialize, Serialize};

use super::{Demand, Obstacle, Runtime};
use crate::{Account, Provider, Timestamp};

/// How the names of each provider's own models begin.
const MODEL_FAMILIES: [(&str, Provider); 3] =
    [("claude-", Provider::Anthropic), ("gpt-", Provider::Openai), ("gemini-", Provider::Google)];

/// What one attempt runs on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pick {
    /// The one that it came from.
    pub choice: Choice,
    pub runtime: String,
    pub version: String,
    /// `None` for a runtime that needs none.
    pub account: Option<String>,
    /// Set if it goes first after this reset of its account.
    pub canary: Option<Timestamp>,
}

/// The accounts of the projects that have agents in a queue, and who uses them.
#[derive(Debug, Clone, Default)]
pub struct Accounts {
    now: Timestamp,
    /// Oldest first.
    by_project: BTreeMap<String, Vec<Used>>,
}

#[derive(Debug, Clone)]
struct Used {
    account: Account,
    running: u32,
    has_canary: bool,
}

/// A runtime with an account that it can use.
#[derive(Clone, Copy)]
struct Pair<'a> {
    runtime: &'a Runtime,
    used: Option<&'a Used>,
}

impl fmt::Display for Pick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.runtime, self.version).trim_end())?;
        self.account.iter().try_for_each(|account| write!(f, ", on the account `{account}`"))
    }
}

impl Accounts {
    pub fn at(now: Timestamp) -> Self {
        Self { now, by_project: BTreeMap::new() }
    }

    pub fn add_project(&mut self, project: &str, accounts: impl Iterator<Item = Account>) {
        let unused = accounts.map(|account| Used { account, running: 0, has_canary: false });
        self.by_project.insert(project.to_owned(), unused.collect());
    }

    /// Counts attempts that run or are on offer.
    pub fn add_use(&mut self, project: &str, pick: &Pick, attempts: u32) {
        let mut accounts = self.by_project.get_mut(project).into_iter().flatten();
        if let Some(used) = accounts.find(|used| pick.account.as_ref() == Some(&used.account.name)) {
            used.running += attempts;
            used.has_canary |= used.account.hold.is_some() && used.account.admits(pick.canary);
        }
    }

    /// When the next hold ends.
    pub fn next_reset(&self) -> Option<Timestamp> {
        let resets = self.by_project.values().flatten().filter_map(|used| used.account.hold.as_ref()?.until);
        resets.filter(|&reset| reset > self.now).min()
    }

    /// `runtimes` are those of the runners that fit the job, by rank. Also returns the account.
    pub(super) fn pick<'a>(
        &'a self,
        demand: &Demand,
        runtimes: &[&'a Runtime],
    ) -> Result<(Pick, Option<&'a Account>), Obstacle> {
        let (accounts, mut obstacles) = (self.serving(demand), Vec::new());
        for (choice, name) in wishes_of(demand) {
            match pairs(choice, name, &accounts, runtimes).and_then(|pairs| self.least_used(&pairs)) {
                Ok(pair) => return Ok((pair.into_pick(choice), pair.used.map(|used| &used.account))),
                Err(busy @ Obstacle::AccountCap { .. }) => return Err(busy),
                Err(obstacle) => obstacles.push(obstacle),
            }
        }
        // A hold ends by itself, so that is what the job waits for.
        let telling = obstacles.into_iter().min_by_key(|obstacle| !matches!(obstacle, Obstacle::AccountHeld(_)));
        Err(telling.unwrap_or(Obstacle::NoRunner))
    }

    /// Each that it could come to, as accounts are held and opened.
    pub(super) fn all_picks(&self, demand: &Demand, runtimes: &[&Runtime]) -> Vec<Pick> {
        let (accounts, mut picks) = (self.serving(demand), Vec::new());
        for (choice, name) in wishes_of(demand) {
            let mut pairs = pairs(choice, name, &accounts, runtimes).unwrap_or_default();
            // An account goes with the first runtime that can use it.
            let mut seen = BTreeSet::new();
            pairs.retain(|pair| seen.insert(pair.used.map(|used| &used.account.name)));
            picks.extend(pairs.into_iter().map(|pair| pair.into_pick(choice)));
        }
        picks
    }

    fn serving(&self, demand: &Demand) -> Vec<&Used> {
        let accounts = self.by_project.get(&demand.owner.project).into_iter().flatten();
        accounts.filter(|used| used.account.serves(&demand.owner.person)).collect()
    }

    fn least_used<'a>(&self, pairs: &[Pair<'a>]) -> Result<Pair<'a>, Obstacle> {
        let answers = pairs.iter().map(|pair| pair.used.map_or(Ok(0), |used| used.room(self.now)).map(|n| (n, *pair)));
        let (open, closed): (Vec<_>, Vec<_>) = answers.partition(Result::is_ok);
        if let Some((_, pair)) = open.into_iter().flatten().min_by_key(|(running, _)| *running) {
            return Ok(pair);
        }
        let obstacles = closed.into_iter().filter_map(Result::err);
        Err(obstacles.min_by_key(|obstacle| matches!(obstacle, Obstacle::AccountHeld(_))).unwrap_or(Obstacle::NoRunner))
    }
}

impl Used {
    /// How many use it, if one more may.
    fn room(&self, now: Timestamp) -> Result<u32, Obstacle> {
        let Account { name, hold, max_running, .. } = &self.account;
        match (hold, max_running) {
            (Some(hold), _) if hold.is_shut(now) => {
                Err(Obstacle::AccountHeld(self.account.hold_sentence().unwrap_or_default()))
            }
            (Some(_), _) if self.has_canary => {
                Err(Obstacle::AccountHeld(format!("another node tries first whether the account `{name}` works again")))
            }
            (_, &Some(cap)) if self.running >= cap => Err(Obstacle::AccountCap { account: name.clone(), cap }),
            _ => Ok(self.running),
        }
    }
}

impl Pair<'_> {
    fn into_pick(self, choice: &Choice) -> Pick {
        Pick {
            choice: choice.clone(),
            runtime: self.runtime.name.clone(),
            version: self.runtime.version.clone(),
            account: self.used.map(|used| used.account.name.clone()),
            canary: self.used.and_then(|used| used.account.hold.as_ref()?.until),
        }
    }
}

/// In order: each choice, with each account that it names.
fn wishes_of(demand: &Demand) -> impl Iterator<Item = (&Choice, Option<&str>)> {
    demand.choices.iter().flat_map(|choice| {
        let names = choice.accounts.iter().map(|name| Some(name.as_str()));
        names.chain(choice.accounts.is_empty().then_some(None)).map(move |name| (choice, name))
    })
}

/// The pairs among which any will do. Without a name: the first runtime's oldest account, and that one's pool.
fn pairs<'a>(
    choice: &Choice,
    name: Option<&str>,
    accounts: &[&'a Used],
    runtimes: &[&'a Runtime],
) -> Result<Vec<Pair<'a>>, Obstacle> {
    let named_runtime = choice.runtime.as_ref();
    let runtimes: Vec<_> =
        runtimes.iter().copied().filter(|runtime| named_runtime.is_none_or(|name| runtime.name == *name)).collect();
    match (named_runtime, runtimes.first()) {
        (Some(name), None) => return Err(Obstacle::Runtime(name.clone())),
        (Some(_), Some(&runtime)) if runtime.providers.is_empty() => return Ok(vec![Pair { runtime, used: None }]),
        _ => {}
    }
    let is_meant = |used: &&Used| match name {
        Some(name) => used.account.is_called(name),
        None => named_runtime.is_some() || suits_model(&used.account, choice),
    };
    let meant: Vec<_> = accounts.iter().copied().filter(is_meant).collect();
    if let Some(name) = name.filter(|_| meant.is_empty()) {
        return Err(Obstacle::NoAccount(name.to_owned()));
    }

    let mut usable = Vec::new();
    for runtime in &runtimes {
        for &used in &meant {
            let way = runtime.way_to_use(&used.account).filter(|way| way.automatic || named_runtime.is_some());
            usable.extend(way.map(|way| ((!suits_model(&used.account, choice), !way.automatic), used, *runtime)));
        }
    }
    usable.sort_by_key(|(oddness, ..)| *oddness);
    let Some(&(_, first, _)) = usable.first() else { return Err(unpaired(choice, name, &runtimes)) };
    let group = name.or(first.account.pool.as_deref()).unwrap_or(&first.account.name);
    let members = usable.into_iter().filter(|(_, used, _)| used.account.is_called(group));
    Ok(members.map(|(_, used, runtime)| Pair { runtime, used: Some(used) }).collect())
}

/// A node that names only `gpt-5.5` must not be given to Claude Code.
fn suits_model(account: &Account, choice: &Choice) -> bool {
    let model = choice.model.as_deref().unwrap_or_default();
    let family = MODEL_FAMILIES.iter().find(|(start, _)| model.starts_with(start));
    family.is_none_or(|(_, provider)| [*provider, Provider::OpenaiCompatible].contains(&account.provider))
}

fn unpaired(choice: &Choice, account: Option<&str>, runtimes: &[&Runtime]) -> Obstacle {
    let accounts = match (account, &choice.model) {
        (Some(name), _) => format!("the account `{name}`"),
        (None, Some(model)) => format!("an account of the project for `{model}`"),
        (None, None) => "any of the project's accounts".to_owned(),
    };
    let (Some(name), Some(runtime)) = (&choice.runtime, runtimes.first()) else {
        return Obstacle::NoRuntimeFor(accounts);
    };
    let key_only = |subscription| if subscription { "" } else { " (no subscription)" };
    let takes: Vec<_> =
        runtime.providers.iter().map(|way| format!("{}{}", way.provider, key_only(way.subscription))).collect();
    Obstacle::Unpaired { runtime: name.clone(), accounts, takes: takes.join(", ") }
}

#[cfg(test)]
mod tests;
