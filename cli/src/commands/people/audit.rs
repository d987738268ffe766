//! `baton audit`.

use std::time::Duration;

use baton_proto::v1::{AuditEntry, ListAuditEntriesRequest};
use serde::Serialize;

use crate::arguments::{ago, time};
use crate::client::Client;
use crate::context::Context;
use crate::{print, view};

#[derive(clap::Args)]
pub struct Arguments {
    /// List every project's entries, and the installation's own: users, tokens, runners and forbidden calls
    #[arg(long, conflicts_with = "project")]
    all: bool,
    /// Only what this user did
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Only what is more recent than this, such as 12h
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Duration>,
    /// How many of the latest entries to list
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
}

#[derive(Serialize)]
struct Entry {
    number: u64,
    time: Option<String>,
    by: String,
    token: String,
    project: String,
    action: String,
    subject: String,
    detail: String,
}

pub async fn run(context: &Context, Arguments { all, user, since, limit }: Arguments) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    let (project, user) = (context.project()?, user.unwrap_or_default());
    let request = ListAuditEntriesRequest { project, all, user, since: ago(since), ..Default::default() };
    let newest_first = first_items!(client.audit(), list_audit_entries, request, entries, limit);
    let entries = newest_first.into_iter().rev().map(Entry::from).collect();
    let row = |Entry { time, by, project, action, subject, detail, .. }| {
        [time.unwrap_or_default(), by, project, action, subject, detail]
    };
    let header = ["TIME", "BY", "PROJECT", "ACTION", "SUBJECT", "DETAIL"];
    print::list(context.json, entries, "The audit log has no such entry.", header, row)
}

impl From<AuditEntry> for Entry {
    fn from(AuditEntry { number, time, principal, token, project, action, subject, detail }: AuditEntry) -> Self {
        Self { number, time: view::rfc3339(time), by: principal, token, project, action, subject, detail }
    }
}
