//! `baton usage`.

use std::time::Duration;

use baton_proto::v1::{self, ReportUsageRequest, UsageGroup};
use serde::Serialize;

use crate::arguments::{ago, time};
use crate::client::Client;
use crate::context::Context;
use crate::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// Count only this run, with the runs that it called
    pub(super) run: Option<String>,
    /// What to sum by
    #[arg(long, value_name = "GROUP", default_value = "model")]
    by: Grouping,
    /// Count only this much of the past, such as 12h or 30d
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Duration>,
}

#[derive(Clone, Copy, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
enum Grouping {
    Run = v1::Grouping::Run as isize,
    Role = v1::Grouping::Role as isize,
    Model = v1::Grouping::Model as isize,
    Account = v1::Grouping::Account as isize,
    Person = v1::Grouping::Person as isize,
    Day = v1::Grouping::Day as isize,
}

#[derive(Default, Serialize)]
struct Group {
    name: String,
    requests: u64,
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    usd: f64,
    unpriced_tokens: u64,
}

pub async fn run(context: &Context, Arguments { run, by, since }: Arguments) -> anyhow::Result<()> {
    let (client, project) = (Client::connect(context)?, context.project()?);
    let (run, since) = (run.unwrap_or_default(), ago(since));
    let request = ReportUsageRequest { project, grouping: by as i32, since, run, ..Default::default() };
    let groups = all_pages!(client.spend(), report_usage, request.clone(), groups);
    let groups: Vec<_> = groups.into_iter().map(Group::from).collect();
    if context.json {
        return print::json(&groups);
    }
    if groups.is_empty() {
        note!("No model request was made.");
        return Ok(());
    }
    let total = groups.iter().fold(Group { name: "total".to_owned(), ..Group::default() }, Group::plus);
    let rows = groups.iter().chain(Some(&total).filter(|_| groups.len() > 1)).map(Group::row);
    print::table([&by.to_string(), "REQUESTS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"], rows)?;
    if total.unpriced_tokens > 0 {
        note!("\nOnly budgets in tokens bound a model that has no price. Give it one with `baton price set`.");
    }
    Ok(())
}

impl Group {
    fn plus(mut self, other: &Self) -> Self {
        self.requests += other.requests;
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.cache_read_tokens += other.cache_read_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.usd += other.usd;
        self.unpriced_tokens += other.unpriced_tokens;
        self
    }

    fn row(&self) -> [String; 7] {
        let counts =
            [self.requests, self.input_tokens, self.output_tokens, self.cache_read_tokens, self.cache_write_tokens];
        let [requests, input, output, read, write] = counts.map(|count| count.to_string());
        let cost = match self.unpriced_tokens {
            0 => print::usd(self.usd),
            _ if self.usd == 0.0 => "unpriced".to_owned(),
            tokens => format!("{}, and {tokens} tokens unpriced", print::usd(self.usd)),
        };
        [print::one_line(&self.name), requests, input, output, read, write, cost]
    }
}

impl From<UsageGroup> for Group {
    fn from(UsageGroup { name, requests, tokens, usd, unpriced_tokens }: UsageGroup) -> Self {
        let tokens = tokens.unwrap_or_default();
        Self {
            name,
            requests,
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            cache_read_tokens: tokens.cache_read,
            cache_write_tokens: tokens.cache_write + tokens.cache_write_long,
            usd,
            unpriced_tokens,
        }
    }
}
