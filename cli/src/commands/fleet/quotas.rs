//! `baton fleet quota`.

use baton_proto::v1::{self, ListQuotasRequest, UpdateQuotaRequest};
use serde::Serialize;

use crate::arguments::{Cap, cap};
use crate::client::Client;
use crate::context::Context;
use crate::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// While projects compete, they get slots in the ratio of their weights; 1 at first
    #[arg(long, value_name = "N")]
    weight: Option<u32>,
    /// How many of the project's scripts and agents may run at once, or `none` for no cap
    #[arg(long, value_name = "N", value_parser = nodes)]
    max_running: Option<Cap<u32>>,
    /// The same for each person in the project
    #[arg(long, value_name = "N", value_parser = nodes)]
    max_per_person: Option<Cap<u32>>,
}

#[derive(Serialize)]
struct Quota {
    project: String,
    running: u32,
    weight: u32,
    max_running: Option<u32>,
    max_per_person: Option<u32>,
}

pub async fn run(context: &Context, client: &Client, arguments: Arguments) -> anyhow::Result<()> {
    let quotas = match arguments {
        Arguments { weight: None, max_running: None, max_per_person: None } => list(client).await?,
        Arguments { weight, max_running, max_per_person } => {
            let [max_running, max_per_person] =
                [max_running, max_per_person].map(|given| given.map(|Cap(nodes)| v1::NodeLimit { nodes }));
            let request = UpdateQuotaRequest { project: context.project()?, weight, max_running, max_per_person };
            client.fleet().update_quota(request).await?.into_inner().quota.into_iter().collect()
        }
    };
    let quotas: Vec<_> = quotas.into_iter().map(Quota::from).collect();
    let or_none = |most: Option<u32>| most.map_or("none".to_owned(), |most| most.to_string());
    let row = |Quota { project, running, weight, max_running, max_per_person }| {
        [project, running.to_string(), weight.to_string(), or_none(max_running), or_none(max_per_person)]
    };
    let header = ["PROJECT", "RUNNING", "WEIGHT", "MAX RUNNING", "MAX PER PERSON"];
    print::list(context.json, quotas, "Nothing runs, and every project has the weight 1 and no cap.", header, row)
}

async fn list(client: &Client) -> Result<Vec<v1::Quota>, tonic::Status> {
    Ok(all_pages!(client.fleet(), list_quotas, ListQuotasRequest::default(), quotas))
}

fn nodes(text: &str) -> Result<Cap<u32>, &'static str> {
    cap(text, |number| number.parse().ok()).ok_or("write a whole number, or `none`")
}

impl From<v1::Quota> for Quota {
    fn from(v1::Quota { project, running, weight, max_running, max_per_person }: v1::Quota) -> Self {
        Self { project, running, weight, max_running, max_per_person }
    }
}
