//! `baton notify`.

use baton_proto::v1::{
    self, Interest, ListNoticesRequest, ListNotifiersRequest, PutNotifierRequest, RemoveNotifierRequest,
    TestNotifierRequest,
};
use serde::Serialize;

use crate::arguments::Event;
use crate::client::Client;
use crate::context::Context;
use crate::exit::usage;
use crate::local::connect_or_start;
use crate::view::{Word, non_empty, rfc3339};
use crate::{hidden_input, print};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a notifier, or change one; its URL comes from stdin, and with none it keeps its own
    Add(Add),
    /// List the project's notifiers, and what is wrong with any
    List,
    /// List a notifier's latest notices, and what came of each
    Log {
        name: String,
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=200))]
        limit: u32,
    },
    /// Send a message now
    Test { name: String },
    /// Remove one, with the notices that it has not sent
    Remove { name: String },
}

#[derive(clap::Args)]
pub struct Add {
    name: String,
    /// For Feishu and DingTalk, a signing secret may follow the URL
    #[arg(long, required_unless_present = "email")]
    medium: Option<Medium>,
    /// Send email to this address
    #[arg(long, value_name = "ADDRESS", conflicts_with = "medium")]
    email: Option<String>,
    /// Tell of this event; may be repeated [default: all that someone must act on]
    #[arg(long, value_name = "EVENT", value_delimiter = ',')]
    on: Vec<Event>,
    /// Only of the runs and tasks of this SOP
    #[arg(long, value_name = "SOP")]
    of: Option<String>,
    /// Only of what concerns this person
    #[arg(long)]
    user: Option<String>,
    /// Only of what concerns you, which any member may ask for
    #[arg(long, conflicts_with = "user")]
    mine: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Medium {
    Webhook = v1::Medium::Webhook as isize,
    Slack = v1::Medium::Slack as isize,
    Teams = v1::Medium::Teams as isize,
    Discord = v1::Medium::Discord as isize,
    #[value(alias = "lark")]
    Feishu = v1::Medium::Feishu as isize,
    Dingtalk = v1::Medium::Dingtalk as isize,
    Wecom = v1::Medium::Wecom as isize,
}

#[derive(Serialize)]
struct Notifier {
    name: String,
    medium: String,
    place: String,
    events: Vec<String>,
    sop: Option<String>,
    user: Option<String>,
    problem: Option<String>,
    set_by: String,
    set_time: Option<String>,
}

#[derive(Serialize)]
struct Added {
    #[serde(flatten)]
    notifier: Notifier,
    secret: Option<String>,
}

#[derive(Serialize)]
struct Notice {
    id: String,
    time: Option<String>,
    event: String,
    title: String,
    state: String,
    problem: Option<String>,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let project = context.project()?;
    match command {
        Command::Add(arguments) => add(context, project, arguments).await?,
        Command::List => list(context, project).await?,
        Command::Log { name, limit } => {
            log(context, ListNoticesRequest { project, notifier: name, page_size: limit, ..Default::default() })
                .await?;
        }
        Command::Test { name } => {
            Client::connect(context)?.notifiers().test_notifier(TestNotifierRequest { project, name }).await?;
            note!("The message was taken.");
        }
        Command::Remove { name } => {
            let request = RemoveNotifierRequest { project, name: name.clone() };
            Client::connect(context)?.notifiers().remove_notifier(request).await?;
            note!("Removed the notifier `{name}`.");
        }
    }
    Ok(())
}

async fn add(
    context: &Context,
    project: String,
    Add { name, medium, email, on, of, user, mine }: Add,
) -> anyhow::Result<()> {
    let (address, secret) = match email {
        Some(address) => (address, String::new()),
        None => read_address()?,
    };
    let client = connect_or_start(context).await?;
    let person = if mine { client.caller().await?.user.map(|user| user.name) } else { user };
    let request = PutNotifierRequest {
        project,
        name,
        medium: medium.map_or(v1::Medium::Email as i32, |medium| medium as i32),
        address,
        secret,
        interest: Some(Interest {
            kinds: on.iter().map(|&event| event as i32).collect(),
            sop: of.unwrap_or_default(),
            role: String::new(),
        }),
        person: person.unwrap_or_default(),
    };
    let put = client.notifiers().put_notifier(request).await?.into_inner();
    let (notifier, secret) = (put.notifier.unwrap_or_default(), non_empty(put.secret));
    if context.json {
        return print::json(&Added { notifier: notifier.into(), secret });
    }
    let (name, events) = (notifier.name, events_in(&notifier.interest.unwrap_or_default()));
    note!("{} the notifier `{name}`, for {events}.", if put.replaced { "Changed" } else { "Added" });
    note!("To try it: baton notify test {name}");
    Ok(secret.into_iter().try_for_each(|secret| say!("Secret: {secret}"))?)
}

/// And the secret, which may be empty.
fn read_address() -> anyhow::Result<(String, String)> {
    match hidden_input::read("URL: ")?.split_whitespace().collect::<Vec<_>>()[..] {
        [] => Ok(Default::default()),
        [url] => Ok((url.to_owned(), String::new())),
        [url, secret] => Ok((url.to_owned(), secret.to_owned())),
        _ => Err(usage("stdin must have a URL, and at most a secret after it")),
    }
}

pub fn events_in(interest: &Interest) -> String {
    let kinds = interest.kinds().map(Word::word).collect::<Vec<_>>().join(", ");
    let narrowing = [("of", &interest.sop), ("for", &interest.role)].into_iter().filter(|(_, name)| !name.is_empty());
    narrowing.fold(kinds, |words, (link, name)| format!("{words} {link} {}", print::one_line(name)))
}

async fn list(context: &Context, project: String) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    let request = ListNotifiersRequest { project: project.clone(), ..Default::default() };
    let notifiers = all_pages!(client.notifiers(), list_notifiers, request, notifiers);
    let notifiers: Vec<_> = notifiers.into_iter().map(Notifier::from).collect();
    let row = |Notifier { name, medium, place, events, sop, user, .. }| {
        [name, medium, place, user.unwrap_or_default(), print::one_line(&sop.unwrap_or_default()), events.join(",")]
    };
    let if_none = "The project has no notifiers. `baton notify add NAME --medium slack < url.txt` adds one.";
    let header = ["NAME", "MEDIUM", "PLACE", "USER", "SOP", "EVENTS"];
    print::list_with_problems(context.json, notifiers, if_none, header, row, |it| (&it.name, &it.problem))
}

async fn log(context: &Context, request: ListNoticesRequest) -> anyhow::Result<()> {
    let notices = Client::connect(context)?.notifiers().list_notices(request).await?.into_inner().notices;
    let row = |Notice { time, title, state, problem, .. }| {
        [time.unwrap_or_default(), state, print::one_line(&title), print::one_line(&problem.unwrap_or_default())]
    };
    let (notices, if_none) =
        (notices.into_iter().map(Notice::from).collect(), "It has had no notice in the last 30 days.");
    print::list(context.json, notices, if_none, ["TIME", "STATE", "TITLE", "PROBLEM"], row)
}

impl From<v1::Notifier> for Notifier {
    fn from(notifier: v1::Notifier) -> Self {
        let medium = notifier.medium().word();
        let v1::Notifier { name, place, interest, person, problem, set_by, set_time, .. } = notifier;
        let interest = interest.unwrap_or_default();
        let events = interest.kinds().map(Word::word).collect();
        let [sop, user, problem] = [interest.sop, person, problem].map(non_empty);
        Self { name, medium, place, events, sop, user, problem, set_by, set_time: rfc3339(set_time) }
    }
}

impl From<v1::Notice> for Notice {
    fn from(notice: v1::Notice) -> Self {
        let (event, state, time) = (notice.kind().word(), notice.state().word(), rfc3339(notice.create_time));
        Self { id: notice.id, time, event, title: notice.title, state, problem: non_empty(notice.problem) }
    }
}
