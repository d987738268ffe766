//! Who may do what, and who did.

use baton_proto::v1::{
    AuditEntry, ListAuditEntriesRequest, ListMembersRequest, ListSecretsRequest, ListTokensRequest, Member, Secret,
    Token, UserRole,
};
use maud::{Markup, html};

use super::adding;
use crate::problem::Result;
use crate::session::Session;
use crate::view::forms::{act, choice};
use crate::view::{empty, table, time, who, words};

const ROLES: [UserRole; 3] = [UserRole::Viewer, UserRole::Member, UserRole::Maintainer];

pub async fn members(session: &Session) -> Result<Markup> {
    let request = ListMembersRequest { project: session.project.clone(), ..Default::default() };
    let (members, may_change) =
        (all_pages!(session.api.projects(), list_members, request, members), session.is(UserRole::Maintainer));
    let row = |member: &Member| {
        html! {
            td { strong { (member.user) } }
            td { (words(member.role())) }
            td {
                @if session.user.admin { (act("Make a link", "invite_again", &member.user, None)) " " }
                @if may_change && member.role() != UserRole::Admin {
                    (act("Remove", "remove_member", &member.user, Some(format!("Take {}'s role away?", member.user))))
                }
            }
        }
    };
    let if_none = empty("Only admins have this project so far. To invite someone:", "baton user invite ada");
    Ok(html! {
        (table("Members", &["User", "Role", "Action"], members.iter().map(row), if_none))
        @if may_change {
            form.panel.row method="post" {
                label { "User" input name="name" required; }
                (choice("Role", "role", &ROLES, UserRole::Member))
                button name="action" value="set_member" { "Give the role" }
                @if session.user.admin { button name="action" value="invite" { "Invite a new user" } }
            }
        }
    })
}

pub async fn tokens(session: &Session) -> Result<Markup> {
    let tokens = all_pages!(session.api.users(), list_tokens, ListTokensRequest::default(), tokens);
    let row = |token: &Token| {
        let label = if token.label.is_empty() { "a link" } else { &token.label };
        html! {
            td { strong { (label) } @if token.id == session.token_id { span.muted { " (this one)" } } }
            td { (words(token.kind())) }
            td { (time(token.create_time)) }
            td { (time(token.expire_time)) }
            td { (act("Revoke", "revoke_token", &token.id, Some(format!("Revoke the token of {label}?")))) }
        }
    };
    Ok(html! {
        (table("Your tokens", &["For", "Kind", "Made", "Ends", "Action"], tokens.iter().map(row), html! {}))
        form.panel.row method="post" {
            label { "A program that is to have your rights" input name="name" required; }
            button name="action" value="create_token" { "Make a token" }
            button name="action" value="invite_self" formnovalidate { "Log a terminal in" }
        }
        form.panel.row method="post" {
            input hidden name="name" autocomplete="username" value=(session.user.name);
            label {
                "A new password, of 12 characters or more"
                input type="password" name="password" autocomplete="new-password" required;
            }
            button name="action" value="set_password" { "Set it" }
        }
    })
}

pub async fn secrets(session: &Session) -> Result<Markup> {
    let request = ListSecretsRequest { project: session.project.clone(), ..Default::default() };
    let (secrets, may_change) =
        (all_pages!(session.api.secrets(), list_secrets, request, secrets), session.is(UserRole::Maintainer));
    let row = |secret: &Secret| {
        html! {
            td { code { (secret.name) } @if secret.protected { " " span.badge { "protected" } } }
            td { (secret.set_by) ", " (time(secret.set_time)) }
            td {
                @if may_change {
                    (act("Remove", "remove_secret", &secret.name, Some(format!("Remove {}?", secret.name))))
                }
            }
        }
    };
    let if_none =
        empty("There is no secret. A node gets one by naming it in `secrets`, and nobody can read it back.", "");
    let fields = html! {
        label { "Name" input name="name" required; }
        label { "Value" textarea name="value" rows="2" spellcheck="false" required {} }
        label.check { input type="checkbox" name="protected"; "Only for applied definitions" }
    };
    Ok(html! {
        (table("Secrets", &["Name", "Set by", "Action"], secrets.iter().map(row), if_none))
        @if may_change { (adding("Store a secret", "set_secret", fields)) }
    })
}

pub async fn audit(session: &Session) -> Result<Markup> {
    if !session.is(UserRole::Maintainer) {
        return Ok(empty("Only a maintainer may read the audit log.", ""));
    }
    // What concerns users and sign-ins belongs to no project.
    let request =
        ListAuditEntriesRequest { project: session.project.clone(), all: session.user.admin, ..Default::default() };
    let page = session.api.audit().list_audit_entries(request).await?.into_inner();
    let row = |entry: &AuditEntry| {
        html! {
            td { (time(entry.time)) }
            td { (who(&entry.principal)) }
            td { (entry.project) }
            td { (entry.action.replace('_', " ")) }
            td.reason { (entry.subject) p.muted { (format!("{:.200}", entry.detail)) } }
        }
    };
    let if_none = empty("Nothing has happened yet.", "");
    Ok(html! {
        (table("The audit log", &["When", "Who", "Project", "What", "Subject"], page.entries.iter().map(row), if_none))
        @if !page.next_page_token.is_empty() { p.muted { code { "baton audit" } " goes further back." } }
    })
}
