//! `baton memory`.

pub mod recall;
mod view;

use std::path::PathBuf;

use baton_proto::v1::{self, AddLessonRequest, GetLessonRequest, LessonKind, LessonScope, ListLessonsRequest};
use baton_proto::v1::{ListUsesRequest, NewLesson, RevokeLessonRequest, ScopeKind, UpdateLessonRequest};

use crate::client::{Client, persistently};
use crate::context::Context;
use crate::draft::{Place, source};
use crate::exit::usage;
use crate::local::connect_or_start;
use crate::print;

const HITS_SHOWN: u32 = 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a lesson or a decision, and print its id
    Add(Add),
    /// Find lessons by their words, the best first
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        filter: Filter,
    },
    /// List them, the newest first
    List(Filter),
    /// Show one, with where it comes from
    Show(Id),
    /// Change its text or its reason
    Edit {
        /// The lesson's id
        id: String,
        /// Its new text
        #[arg(required_unless_present = "reason")]
        text: Option<String>,
        /// Its new reason
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Share one that waits, since its author may have read outside text
    Approve(Id),
    /// Say whether it helps
    Rate { id: String, rating: Rating },
    /// Have it join every prompt in its scope
    Pin(Id),
    /// Have it join only the prompts that it fits
    Unpin(Id),
    /// Keep people and evolution from changing it
    Lock(Id),
    /// Let it be changed again
    Unlock(Id),
    /// List the attempts that have used it
    Uses(Id),
    /// Take it back, print the runs that used it, and flag their open tasks and pull requests
    Revoke {
        id: String,
        /// For the notices
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Id {
    /// The lesson's id
    id: String,
}

#[derive(clap::Args)]
pub struct Add {
    /// What to do and when, in a sentence or two
    text: String,
    /// Why
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// It is a choice that was made, and no advice
    #[arg(long, requires = "reason")]
    decision: bool,
    /// The run that it was learnt from
    #[arg(long)]
    run: Option<String>,
    #[command(flatten, next_help_heading = "Whom it is for [default: the project]")]
    scope: Scope,
}

#[derive(clap::Args)]
pub struct Filter {
    /// [default: active and proposed]
    #[arg(long)]
    state: Option<State>,
    #[command(flatten, next_help_heading = "Only those for")]
    scope: Scope,
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct Scope {
    /// One role
    #[arg(long)]
    role: Option<String>,
    /// The runs on one repository: a folder, or a registered name
    #[arg(long)]
    repo: Option<PathBuf>,
    /// Every project
    #[arg(long)]
    team: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Rating {
    Up,
    Down,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum State {
    Proposed = v1::LessonState::Proposed as isize,
    Active = v1::LessonState::Active as isize,
    Retired = v1::LessonState::Retired as isize,
    Revoked = v1::LessonState::Revoked as isize,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let project = context.project()?;
    let change = |lesson| UpdateLessonRequest { project: project.clone(), lesson, ..Default::default() };
    let uses_of = |lesson| ListUsesRequest { project: project.clone(), lesson, ..Default::default() };
    let (request, done) = match command {
        Command::Add(arguments) => return add(context, arguments).await,
        Command::Search { words, filter } => return list(context, Some(words.join(" ")), filter).await,
        Command::List(filter) => return list(context, None, filter).await,
        Command::Show(Id { id: lesson }) => {
            let found = Client::connect(context)?.memory().get_lesson(GetLessonRequest { project, lesson }).await?;
            return view::show(context, found.into_inner().lesson.unwrap_or_default());
        }
        Command::Uses(Id { id }) => return recall::list_uses(context, uses_of(id)).await,
        Command::Revoke { id, reason } => {
            let request = RevokeLessonRequest {
                project: project.clone(),
                lesson: id.clone(),
                reason: reason.unwrap_or_default(),
            };
            let revoked = Client::connect(context)?.memory().revoke_lesson(request).await?.into_inner();
            return recall::report(context, revoked.recall, uses_of(id)).await;
        }
        Command::Edit { id, text, reason } => (UpdateLessonRequest { text, reason, ..change(id) }, "Changed"),
        Command::Approve(Id { id }) => (UpdateLessonRequest { approve: true, ..change(id) }, "Approved"),
        Command::Rate { id, rating } => {
            (UpdateLessonRequest { helpful: Some(rating == Rating::Up), ..change(id) }, "Rated")
        }
        Command::Pin(Id { id }) => (UpdateLessonRequest { pinned: Some(true), ..change(id) }, "Pinned"),
        Command::Unpin(Id { id }) => (UpdateLessonRequest { pinned: Some(false), ..change(id) }, "Unpinned"),
        Command::Lock(Id { id }) => (UpdateLessonRequest { locked: Some(true), ..change(id) }, "Locked"),
        Command::Unlock(Id { id }) => (UpdateLessonRequest { locked: Some(false), ..change(id) }, "Unlocked"),
    };
    let lesson =
        Client::connect(context)?.memory().update_lesson(request).await?.into_inner().lesson.unwrap_or_default();
    if context.json {
        return view::show(context, lesson);
    }
    note!("{done} {}. It is {}, with a confidence of {:.2}.", lesson.id, view::standing(&lesson), lesson.confidence);
    Ok(())
}

async fn add(context: &Context, Add { text, reason, decision, run, scope }: Add) -> anyhow::Result<()> {
    let client = connect_or_start(context).await?;
    let whole_project = LessonScope { kind: ScopeKind::Project.into(), name: String::new() };
    let lesson = NewLesson {
        kind: if decision { LessonKind::Decision } else { LessonKind::Lesson }.into(),
        text,
        reason: reason.unwrap_or_default(),
        scope: Some(scope.named(context).await?.unwrap_or(whole_project)),
        about_run: run.unwrap_or_default(),
        by_agent: false,
    };
    let request = AddLessonRequest { project: context.project()?, lesson: Some(lesson) };
    let added = persistently(async || client.memory().add_lesson(request.clone()).await).await?;
    let lesson = added.lesson.unwrap_or_default();
    if added.merged {
        note!("It is merged into one that says the same: {}", print::one_line(&lesson.text));
    }
    if lesson.state() == v1::LessonState::Proposed {
        note!("It is shared once a person has approved it, since its run may have read outside text.");
    }
    if context.json { view::show(context, lesson) } else { Ok(say!("{}", lesson.id)?) }
}

async fn list(context: &Context, words: Option<String>, Filter { state, scope }: Filter) -> anyhow::Result<()> {
    let (page_size, if_none) = match &words {
        Some(words) if words.trim().is_empty() => {
            return Err(usage("give words to search for, or use `baton memory list`"));
        }
        Some(_) => (HITS_SHOWN, "No lesson has those words."),
        None if state.is_some() => (0, "No lesson is in that state."),
        None => (0, "There are none. `baton memory add TEXT` makes one."),
    };
    let request = ListLessonsRequest {
        project: context.project()?,
        query: words.unwrap_or_default(),
        state: state.map_or(0, |state| state as i32),
        scope: scope.named(context).await?,
        page_size,
        page_token: String::new(),
    };
    let client = Client::connect(context)?;
    view::list(context, all_pages!(client.memory(), list_lessons, request, lessons), if_none)
}

impl Scope {
    async fn named(self, context: &Context) -> anyhow::Result<Option<LessonScope>> {
        let (kind, name) = match self {
            Self { role: Some(role), .. } => (ScopeKind::Role, role),
            Self { repo: Some(repo), .. } => (ScopeKind::Repository, repository_name(context, repo).await?),
            Self { team: true, .. } => (ScopeKind::Team, String::new()),
            _ => return Ok(None),
        };
        Ok(Some(LessonScope { kind: kind.into(), name }))
    }
}

/// One that is not registered goes by its first commit, which all of its clones share.
async fn repository_name(context: &Context, repo: PathBuf) -> anyhow::Result<String> {
    match Place::named(context, &repo).await? {
        Place::Registered(name) => Ok(name),
        Place::Folder(folder) | Place::Copy(folder) => {
            let repository = source::repository(Some(&folder)).await?;
            let repository = repository.ok_or_else(|| usage(format!("{} is no git repository", folder.display())))?;
            Ok(repository.root_of("HEAD").await?)
        }
    }
}
