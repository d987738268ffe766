//! What each chat is sent. None can be installed, so their documented limits are checked here.

use serde_json::{Value, json};

use super::notifications::until_notices;
use super::receiver::Receiver;
use super::text;
use crate::harness::{World, assert_has, assert_lacks};

const CHATS: [&str; 6] = ["slack", "teams", "discord", "feishu", "dingtalk", "wecom"];
const MENTIONS: &str = r#"<!channel> <@U1> @everyone <at>Ada</at> <at user_id="all"> @13800000000 **bold** [a](b)"#;

fn sent_for(title: &str, description: &str) -> [Value; 6] {
    let mut world = World::new();
    let receiver = Receiver::of(&mut world);
    for chat in CHATS {
        receiver.subscribe(&world, chat, chat, &["--on", "task_added"]);
    }
    world.add_task(title, &["--description", description]);
    CHATS.map(|chat| {
        until_notices(&world, chat, &["sent"]);
        let request = receiver.requests_to(chat).remove(0);
        assert_has(&request.body, &format!("http://{}/tasks/T-1", world.login().server));
        request.json()
    })
}

#[test]
fn what_a_user_wrote_is_no_mention_and_no_markup() {
    let sent = sent_for(MENTIONS, MENTIONS);
    for message in &sent {
        assert_has(&message.to_string(), "everyone");
        for live in ["<!channel", "<@U1", "@everyone", "<at", "@138"] {
            assert_lacks(&message.to_string(), live);
        }
    }
    let [slack, teams, discord, feishu, dingtalk, wecom] = sent;
    assert_eq!([0, 1].map(|block| text(&slack["blocks"][block]["text"]["type"])), ["plain_text"; 2]);
    assert_eq!(slack["mrkdwn"], false);
    assert_lacks(&teams.to_string(), r#""TextBlock""#);
    assert_has(text(&discord["embeds"][0]["description"]), r"\*\*bold\*\* \[a\]\(b\)");
    assert_eq!(discord["allowed_mentions"], json!({ "parse": [] }));
    assert_eq!(feishu["content"]["post"]["en_us"]["content"][0][0]["tag"], "text");
    assert_eq!([&dingtalk["msgtype"], &wecom["msgtype"]], ["text"; 2]);
}

#[test]
fn a_long_notice_is_cut_to_each_limit_and_keeps_its_link() {
    for piece in ["汉", "&", "*", "\"\n"] {
        let [slack, teams, discord, feishu, dingtalk, wecom] = sent_for(&piece.trim().repeat(200), &piece.repeat(5000));
        let characters = |value: &Value| text(value).chars().count();
        assert!(characters(&slack["blocks"][0]["text"]["text"]) <= 150);
        assert!(characters(&slack["blocks"][1]["text"]["text"]) <= 3000);
        assert!(characters(&discord["embeds"][0]["title"]) <= 256);
        assert!(characters(&discord["embeds"][0]["description"]) <= 4096);
        assert!(text(&wecom["text"]["content"]).len() <= 2048);
        for (message, most_bytes) in [(teams, 28_000), (feishu, 20_000), (dingtalk, 20_000)] {
            assert!(message.to_string().len() <= most_bytes);
        }
    }
}

#[test]
fn feishu_and_dingtalk_are_signed_and_a_failure_in_their_body_counts() {
    const HMAC: &str = "
        import base64, hmac, sys
        print(base64.b64encode(hmac.digest(sys.argv[1].encode(), sys.argv[2].encode(), 'sha256')).decode(), end='')
    ";
    let mut world = World::new();
    let receiver = Receiver::of(&mut world);
    for chat in ["feishu", "dingtalk"] {
        let stdin = format!("{}?access_token=t\nSECkey\n", receiver.url(chat));
        world.baton_with_stdin(&["notify", "add", chat, "--medium", chat], &stdin).ok();
        world.baton(&["notify", "test", chat]).ok();
    }
    let body = receiver.requests_to("feishu")[0].json();
    assert_eq!(body["sign"], world.python(HMAC, &[&format!("{}\nSECkey", text(&body["timestamp"])), ""]));

    let url = reqwest::Url::parse(&receiver.url(&receiver.requests_to("dingtalk")[0].uri.to_string()[1..])).unwrap();
    let [(_, token), (_, time), (_, sign)] = &url.query_pairs().collect::<Vec<_>>()[..] else { panic!("{url}") };
    assert_eq!([token, sign], ["t", &world.python(HMAC, &["SECkey", &format!("{time}\nSECkey")])]);

    receiver.reply(r#"{"errcode": 310000, "errmsg": "sign not match"}"#);
    assert_has(&world.baton(&["notify", "test", "dingtalk"]).fails(1), "sign not match");
}
