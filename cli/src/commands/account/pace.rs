//! `baton account pace`.

use baton_proto::v1::{self, PaceAccountRequest};
use serde::Serialize;

use crate::client::Client;
use crate::context::Context;

#[derive(clap::Args)]
pub struct Arguments {
    /// The account's name
    name: String,
    #[command(flatten)]
    terms: Terms,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Terms {
    /// The share of each usage window to keep for work hours, such as 30%
    #[arg(long, value_name = "SHARE", value_parser = share)]
    reserve: Option<f64>,
    /// The tokens for one night, such as 5M; with a reserve, only where the provider reports no window
    #[arg(long, value_name = "TOKENS", value_parser = tokens)]
    allowance: Option<u64>,
    /// Keep nothing
    #[arg(long, conflicts_with_all = ["reserve", "allowance"])]
    off: bool,
}

#[derive(Serialize)]
pub struct Pace {
    reserve: Option<f64>,
    allowance: Option<u64>,
}

pub async fn run(context: &Context, Arguments { name, terms }: Arguments) -> anyhow::Result<()> {
    let Terms { reserve, allowance, off } = terms;
    let pace = (!off).then_some(v1::Pace { reserve, allowance });
    let request = PaceAccountRequest { project: context.project()?, name: name.clone(), pace };
    Client::connect(context)?.accounts().pace_account(request).await?;
    match pace {
        Some(pace) => note!("{}", Pace::from(pace).sentence(&name)),
        None => note!("`{name}` keeps nothing for work hours."),
    }
    Ok(())
}

impl Pace {
    pub fn sentence(&self, account: &str) -> String {
        let reserve = self.reserve.map(|share| format!("keeps {:.0}% of each usage window", share * 100.0));
        let allowance = self.allowance.map(|tokens| format!("uses {tokens} tokens a night"));
        let terms: Vec<_> = reserve.into_iter().chain(allowance).collect();
        format!("Outside work hours `{account}` {}.", terms.join(", or where none is reported, "))
    }
}

impl From<v1::Pace> for Pace {
    fn from(v1::Pace { reserve, allowance }: v1::Pace) -> Self {
        Self { reserve, allowance }
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    baton_sop::parse_share(text).ok_or("write a share, like 30% or 0.3")
}

fn tokens(text: &str) -> Result<u64, &'static str> {
    baton_sop::parse_tokens(text).ok_or("write a whole number above zero, like 500k or 5M")
}
