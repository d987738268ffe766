//! Email in plain text, through the operator's SMTP server.

use std::time::Duration;

use baton_sop::one_line;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, MessageBuilder};
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use url::Url;

use super::Message;
use crate::api::{install_crypto_provider, is_loopback};
use crate::text::visible;
use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_SUBJECT_CHARS: usize = 200;

pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

impl Mailer {
    /// The error says what is wrong with either, and never repeats the URL's password.
    pub fn new(url: &str, from: &str) -> std::result::Result<Self, String> {
        let forms = "write `smtp` like smtps://user:password@mail.example.com, or smtp://…:587?tls=required";
        let parsed = Url::parse(url).map_err(|_| forms)?;
        let is_encrypted = parsed.scheme() == "smtps" || parsed.query() == Some("tls=required");
        if parsed.password().is_some() && !is_encrypted && !is_loopback(&parsed) {
            return Err(format!("the mail server's password could go out unencrypted: {forms}"));
        }
        install_crypto_provider();
        let builder =
            AsyncSmtpTransport::<Tokio1Executor>::from_url(url).map_err(|error| format!("{error}: {forms}"))?;
        let from = from.parse().map_err(|_| "write `mail_from` like `Baton <baton@example.com>`")?;
        Ok(Self { transport: builder.build(), from })
    }

    pub(super) async fn send(&self, address: &str, message: &Message) -> Result<()> {
        let Message { id, title, text, link, command, .. } = message;
        let subject = one_line(&visible(title));
        let text = visible(text);
        let body = [&text, link, command].into_iter().filter(|part| !part.is_empty());
        let email = MessageBuilder::new()
            .from(self.from.clone())
            .to(checked_address(address)?.into())
            .subject(subject.chars().take(MAX_SUBJECT_CHARS).collect::<String>())
            .message_id(Some(format!("<{id}@{}>", self.from.email.domain())))
            // So that no out-of-office reply comes back.
            .raw_header(HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into()))
            .header(ContentType::TEXT_PLAIN)
            .body(body.map(|part| part.trim()).collect::<Vec<_>>().join("\n\n"))
            .map_err(|error| Error::Refused(format!("cannot write the email: {error}")))?;

        let sent = tokio::time::timeout(TIMEOUT, self.transport.send(email)).await;
        let sent = sent.map_err(|_| Error::Unavailable("the mail server did not answer in time".into()))?;
        sent.map(drop).map_err(|error| {
            let cause = format!("the mail server did not take it: {error}").replace(char::is_control, " ");
            match error.status().map(u16::from) {
                Some(530..=539) => Error::Denied(format!("{cause}. Check the login in `smtp`")),
                Some(500..) => Error::Refused(cause),
                _ => Error::Unavailable(cause),
            }
        })
    }
}

pub fn checked_address(text: &str) -> Result<Address> {
    text.trim()
        .parse()
        .map_err(|_| Error::Refused(format!("`{text:.80}` is not one email address, like ada@example.com")))
}
