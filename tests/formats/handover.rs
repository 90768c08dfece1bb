//! Giving a session to another agent, and taking back what it added.

use std::fs;

use serde_json::{Value, json};
use shuvarie::formats::{self, Handover, ImportOptions, Places};
use shuvarie::{Agent, Exclusion, Prompt, Reply, Session, Summary, Timestamp, ToolCall, ToolResult, ToolStatus};

use crate::helpers::*;

const AGENTS: [Agent; 4] = [Agent::ClaudeCode, Agent::Codex, Agent::Pi, Agent::Opencode];

fn branched_and_compacted() -> Session {
    let mut session = store().create_session().unwrap();
    session.append(Prompt::new("Summarised")).unwrap();
    let kept = session.append(Prompt::new("Build")).unwrap();
    let mut call = ToolCall::new("a call!", "make", "{}");
    call.result = ToolResult::new(ToolStatus::Ok, "built");
    let mut reply = Reply::from_text("Running.");
    reply.parts.push(call.into());
    session.append(reply).unwrap();
    session.append(Summary::new("Gist", Some(kept))).unwrap();
    session.append(Reply::from_text("Done.")).unwrap();
    session.append(Prompt::new("Undone")).unwrap();
    session.undo().unwrap();
    let excluded = session.append(Prompt::new("Excluded")).unwrap();
    session.exclude(excluded, Exclusion::Whole).unwrap();
    session
}

/// The file, after its agent has been given one more prompt.
fn grown(agent: Agent, text: &str) -> String {
    let mut records: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let later = Timestamp::now() + jiff::SignedDuration::from_secs(1);
    let before = records[records.len().saturating_sub(2)].clone();
    match agent {
        Agent::ClaudeCode => records.push(json!({
            "type": "user", "uuid": "new", "parentUuid": before["uuid"], "sessionId": before["sessionId"], "timestamp": later,
            "message": { "content": "More" },
        })),
        Agent::Codex => records.push(json!({ "timestamp": later, "type": "event_msg", "payload": { "type": "user_message", "message": "More" } })),
        Agent::Pi => records.push(json!({
            "type": "message", "id": "new", "parentId": before["id"], "timestamp": later, "message": { "role": "user", "content": "More" },
        })),
        _ => records[0]["messages"].as_array_mut().unwrap().push(json!({
            "info": { "id": "msg_new", "role": "user", "time": { "created": later.as_millisecond() } },
            "parts": [{ "type": "text", "text": "More" }],
        })),
    }
    jsonl(&records)
}

#[test]
fn each_agent_gets_the_context_and_only_what_it_adds_comes_back() {
    for agent in AGENTS {
        let home = tempfile::tempdir().unwrap();
        let session = branched_and_compacted();
        let view = shuvarie::SessionView::clone(&session);
        drop(session);
        let mut handover = Handover::new(agent, Places::new(home.path(), []), "/srv/my.app");
        handover.destination = (agent == Agent::Opencode).then(|| home.path().to_owned());
        let handed = formats::hand_over(&view, &handover).unwrap();
        let text = fs::read_to_string(&handed.path).unwrap();
        let given = context(&read(&text));
        assert!(given[0].starts_with("summary: ") && given[0].ends_with("Gist"), "{agent}");
        assert_eq!(given[1..], ["prompt: Build", "reply: Running. [make ok: built]", "reply: Done."], "{agent}");
        assert!(!text.contains("Undone") && !text.contains("Excluded") && !text.contains("a call!"));

        let before = path(&view);
        assert_eq!(formats::import(view.store(), &handed.path, &ImportOptions::default()).unwrap()[0].added, 0);
        fs::write(&handed.path, grown(agent, &text)).unwrap();
        for added in [1, 0] {
            let imported = formats::import(view.store(), &handed.path, &ImportOptions::default()).unwrap().remove(0);
            assert_eq!((imported.session, imported.added, imported.warnings), (view.id(), added, vec![]), "{agent}");
        }
        assert_eq!(path(&view), [before, vec!["prompt: More".to_owned()]].concat());

        handover.destination = Some(handed.path.clone());
        assert!(
            formats::hand_over(&view, &handover).is_err() && fs::read_to_string(&handed.path).unwrap().contains("More")
        );
    }
}

#[test]
fn codex_is_given_the_users_own_provider() {
    let home = tempfile::tempdir().unwrap();
    fs::write(
        home.path().join("config.toml"),
        "model_provider = 'one'\nprofile = 'work'\n[profiles.work]\nmodel_provider = \"two\"",
    )
    .unwrap();
    let places = Places::new("/nowhere", [("CODEX_HOME".into(), home.path().into())]);
    let handed = formats::hand_over(&branched_and_compacted(), &Handover::new(Agent::Codex, places, "/srv")).unwrap();
    assert!(handed.path.starts_with(home.path().join("sessions")));
    assert!(fs::read_to_string(handed.path).unwrap().contains(r#""model_provider":"two""#));
}
