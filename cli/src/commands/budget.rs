//! `baton budget`: a project's caps.

use baton_proto::v1::{Caps, GetBudgetRequest, SetBudgetRequest, Spend};
use serde::Serialize;

use crate::arguments::{Cap, cap};
use crate::client::Client;
use crate::context::Context;
use crate::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// The most dollars that the project may ever spend, or `none`
    #[arg(long, value_name = "N", value_parser = dollars)]
    usd: Option<Cap<f64>>,
    /// The same in tokens, such as 500M
    #[arg(long, value_name = "N", value_parser = tokens)]
    tokens: Option<Cap<u64>>,
    /// The most dollars in a day, from midnight UTC, or `none`
    #[arg(long, value_name = "N", value_parser = dollars)]
    daily_usd: Option<Cap<f64>>,
    /// The same in tokens
    #[arg(long, value_name = "N", value_parser = tokens)]
    daily_tokens: Option<Cap<u64>>,
}

#[derive(Serialize)]
struct Period {
    usd: f64,
    max_usd: Option<f64>,
    tokens: u64,
    max_tokens: Option<u64>,
}

pub async fn run(
    context: &Context,
    Arguments { usd, tokens, daily_usd, daily_tokens }: Arguments,
) -> anyhow::Result<()> {
    let (client, project) = (Client::connect(context)?, context.project()?);
    let budget = client.spend().get_budget(GetBudgetRequest { project: project.clone() }).await?.into_inner();
    let before = [budget.total, budget.daily].map(Option::unwrap_or_default);
    let [total, daily] = [changed(before[0], usd, tokens), changed(before[1], daily_usd, daily_tokens)];
    if [total, daily] != before {
        client.spend().set_budget(SetBudgetRequest { project, total: Some(total), daily: Some(daily) }).await?;
    }
    let (today, ever) = (Period::of(budget.spent_today, daily), Period::of(budget.spent, total));
    if context.json {
        return print::json(&serde_json::json!({ "daily": today, "total": ever }));
    }
    Ok(print::table(["PERIOD", "COST", "MAX COST", "TOKENS", "MAX TOKENS"], [today.row("today"), ever.row("total")])?)
}

fn changed(caps: Caps, usd: Option<Cap<f64>>, tokens: Option<Cap<u64>>) -> Caps {
    Caps { usd: usd.map_or(caps.usd, |Cap(usd)| usd), tokens: tokens.map_or(caps.tokens, |Cap(tokens)| tokens) }
}

impl Period {
    fn of(spent: Option<Spend>, caps: Caps) -> Self {
        let Spend { usd, tokens } = spent.unwrap_or_default();
        Self { usd, max_usd: caps.usd, tokens, max_tokens: caps.tokens }
    }

    fn row(&self, name: &str) -> [String; 5] {
        let or_none = |cap: Option<String>| cap.unwrap_or_else(|| "none".to_owned());
        [
            name.to_owned(),
            print::usd(self.usd),
            or_none(self.max_usd.map(print::usd)),
            self.tokens.to_string(),
            or_none(self.max_tokens.map(|tokens| tokens.to_string())),
        ]
    }
}

fn dollars(text: &str) -> Result<Cap<f64>, &'static str> {
    cap(text, baton_sop::parse_dollars).ok_or("write dollars above 0, like 50 or 0.25, or `none`")
}

fn tokens(text: &str) -> Result<Cap<u64>, &'static str> {
    cap(text, baton_sop::parse_tokens).ok_or("write a whole number above 0, like 500000 or 20M, or `none`")
}
