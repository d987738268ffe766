//! `baton project`.

use baton_proto::v1::{
    self, CreateProjectRequest, ListMembersRequest, ListProjectsRequest, RemoveMemberRequest, RemoveProjectRequest,
    SetMemberRequest,
};
use baton_sop::names::project_or_default;
use serde::Serialize;

use super::Role;
use crate::client::Client;
use crate::context::Context;
use crate::view::Word;
use crate::{print, view};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a project; an admin's first change to one does so too
    Create { name: String },
    /// List the projects in which you have a role
    List,
    /// Remove a project that holds nothing but its members
    Remove { name: String },
    /// List who has which role in the project
    Members,
    /// Give a user a role in the project, in place of the one that they have
    Grant { user: String, role: Role },
    /// Take a user's role in the project away
    Revoke { user: String },
}

#[derive(Serialize)]
struct Project {
    name: String,
    /// The caller's.
    role: String,
    created_by: String,
    create_time: Option<String>,
}

#[derive(Serialize)]
struct Member {
    user: String,
    role: String,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let (client, project) = (&Client::connect(context)?, context.project()?);
    let shown = project_or_default(&project).to_owned();
    match command {
        Command::Create { name } => {
            let answer = client.projects().create_project(CreateProjectRequest { project: name.clone() }).await?;
            match answer.into_inner().created {
                true => note!("Made `{name}`. Add people with `baton user invite NAME --project {name}`."),
                false => note!("The project `{name}` was there already."),
            }
        }
        Command::List => list(context, client).await?,
        Command::Remove { name } => {
            client.projects().remove_project(RemoveProjectRequest { project: name.clone() }).await?;
            note!("Removed the project `{name}`, with all roles in it and the tokens that were limited to it.");
        }
        Command::Members => members(context, client, project).await?,
        Command::Grant { user, role } => {
            let request = SetMemberRequest { project, user: user.clone(), role: role as i32 };
            let role = request.role().word();
            client.projects().set_member(request).await?;
            note!("{user} is now a {role} of `{shown}`.");
        }
        Command::Revoke { user } => {
            client.projects().remove_member(RemoveMemberRequest { project, user: user.clone() }).await?;
            note!("{user} no longer has a role in `{shown}`.");
        }
    }
    Ok(())
}

async fn list(context: &Context, client: &Client) -> anyhow::Result<()> {
    let projects = all_pages!(client.projects(), list_projects, ListProjectsRequest::default(), projects);
    let shown = |project: v1::Project| Project {
        role: project.role().word(),
        name: project.name,
        created_by: project.created_by,
        create_time: view::rfc3339(project.create_time),
    };
    let projects = projects.into_iter().map(shown).collect();
    let row =
        |Project { name, role, created_by, create_time }| [name, role, created_by, create_time.unwrap_or_default()];
    let if_none = "You have no project yet. An admin makes one with `baton project create`.";
    print::list(context.json, projects, if_none, ["PROJECT", "YOUR ROLE", "CREATED BY", "CREATED"], row)
}

async fn members(context: &Context, client: &Client, project: String) -> anyhow::Result<()> {
    let request = ListMembersRequest { project: project.clone(), ..Default::default() };
    let members = all_pages!(client.projects(), list_members, request, members);
    let shown = |member: v1::Member| Member { role: member.role().word(), user: member.user };
    let members = members.into_iter().map(shown).collect();
    print::list(context.json, members, "Nobody has a role.", ["USER", "ROLE"], |Member { user, role }| [user, role])
}
