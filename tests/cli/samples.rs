//! Real session files, from the folder that `SHUVARIE_SAMPLES` names.

use crate::support::{Protocol, Sandbox, Server};

#[test]
#[ignore = "needs SHUVARIE_SAMPLES"]
fn every_sample_can_be_continued_with_every_provider() {
    let samples = std::env::var("SHUVARIE_SAMPLES").expect("SHUVARIE_SAMPLES names the folder");
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    // Large enough that whole sessions are sent, and not their summaries.
    sandbox.configure("models { model \"mock\" { context-window 10000000; input-price 0; output-price 0 } }");
    let imported: serde_json::Value =
        serde_json::from_str(&sandbox.run(&["import", "--json", &samples]).stdout).unwrap();
    let sessions: Vec<&str> =
        imported.as_array().unwrap().iter().filter_map(|entry| entry["session"].as_str()).collect();
    assert!(sessions.len() >= 35, "only {} sessions", sessions.len());
    for session in sessions {
        for protocol in Protocol::ALL {
            let ran = sandbox.run(&["-s", session, "-m", &format!("{}/mock", protocol.name()), "run", "go on"]);
            assert_eq!((server.take_violations(), ran.code), (vec![], Some(0)), "{session} over {protocol:?}: {ran:?}");
        }
    }
}
