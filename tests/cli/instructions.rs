//! What the model is told: instruction files, workspace folders, skills and the knowledge base.

use serde_json::json;

use crate::support::{Protocol, Sandbox, Scripted, Server};

fn system_prompt(server: &Server) -> String {
    server.last().body["messages"][0]["content"].as_str().unwrap().to_owned()
}

#[test]
fn the_first_global_file_and_the_closest_of_each_project_name_are_read() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let used = [
        sandbox.write(sandbox.config_dir().join("AGENTS.md"), "rule-global"),
        sandbox.write(sandbox.root.join("CLAUDE.md"), "rule-parent"),
        sandbox.write("AGENTS.md", "\u{feff}rule-close\r\n"),
        sandbox.write("docs/RESEARCH.md", "rule-research"),
    ];
    sandbox.write(sandbox.config_dir().join("CLAUDE.md"), "rule-second-global");
    sandbox.write("../AGENTS.md", "rule-shadowed");
    sandbox.ok(&["run", "go"]);
    let prompt = system_prompt(&server);
    let rules: Vec<&str> = prompt.lines().filter(|line| line.contains("rule-")).collect();
    assert_eq!(rules, ["rule-global", "rule-parent", "rule-close", "rule-research"]);
    assert_eq!(sandbox.json(&["context"])["instruction_files"], json!(used));

    sandbox.write("AGENTS.md", "rule-changed");
    sandbox.ok(&["-c", "run", "again"]);
    assert!(system_prompt(&server).contains("rule-changed"));
}

#[test]
fn a_workspace_file_adds_its_folders() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    sandbox.write("../api/SHUVARIE.md", "rule-api");
    let folders = "{\n  // ours\n  \"folders\": [{ \"path\": \"../api\" }, { \"path\": \"../work\" },],\n  \"settings\": {} /* none */\n}";
    sandbox.write("../meta/all.code-workspace", format!("\u{feff}{folders}"));
    server.script([Scripted::calls("run_shell", json!({ "command": "pwd" }))]);
    sandbox.ok(&["--workspace", "../meta/all.code-workspace", "run", "--permission-handle", "allow-ask", "go"]);
    assert!(
        system_prompt(&server).contains("rule-api")
            && system_prompt(&server).contains(&format!("- {}/api", sandbox.root.display()))
    );
    assert_eq!(sandbox.path()[1]["tool_calls"][0]["result"], format!("{}\n", sandbox.work.display()));

    sandbox.write("stale.code-workspace", r#"{ "folders": [{ "path": "gone" }] }"#);
    assert!(sandbox.ok(&["--workspace", "stale.code-workspace", "run", "go"]).stderr.contains("lists gone"));
    for (text, cause) in [("{\n\"folders\": [", "line 2"), ("{}", "folders")] {
        sandbox.write("bad.code-workspace", text);
        sandbox.fails(&["--workspace", "bad.code-workspace", "context"], 1, &["bad.code-workspace", cause]);
    }
}

#[test]
fn skills_and_the_knowledge_base_are_named_and_may_be_read() {
    let server = Server::start();
    let mut sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    let skill = "---\r\nname: \"release\"\rdescription: >\r\n  Cut a release,\r\n  with notes.\r\n---\r\nskill-body";
    let skill = sandbox.write(sandbox.config_dir().join("skills/r/SKILL.md"), skill);
    sandbox.write(".shuvarie/skills/triage/SKILL.md", "# Triage\n\nSort new reports.");
    let note = sandbox.write("../notes/db/wal.md", "note-body");
    sandbox.set("SHUVARIE_KB_DIR", sandbox.root.join("notes"));
    server.script([Scripted::calls("read_file", json!({ "path": skill })).call("read_file", json!({ "path": note }))]);
    sandbox.ok(&["run", "go"]);
    let prompt = system_prompt(&server);
    for told in ["- release: Cut a release, with notes.", "- triage: Sort new reports.", "- db/wal.md"] {
        assert!(prompt.contains(told), "{prompt}");
    }
    assert!(
        !prompt.contains("-body")
            && server.last().text.contains("skill-body")
            && server.last().text.contains("note-body")
    );
}
