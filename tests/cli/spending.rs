//! `cost` and `assisted-by`.

use serde_json::json;
use shuvarie::{Prompt, Reply, Usage};

use crate::sessions::id_at;
use crate::support::{Protocol, Sandbox, Scripted, Server};

fn dollars(sandbox: &Sandbox, args: &[&str]) -> String {
    format!("{:.2}", sandbox.json(args)["cost"].as_f64().unwrap())
}

/// A session with a reply for each time, model and scene, at a dollar each.
fn spend(sandbox: &Sandbox, replies: &[(&str, &str, Option<&str>)]) {
    let id = sandbox.store().create_session().unwrap().id();
    for (time, model, scene) in replies {
        let time = time.parse().unwrap();
        let mut session = sandbox.store().with_clock(move || time).resume(id).unwrap();
        let (mut reply, mut usage) = (Reply::from_text("ok"), Usage::new(10, 1));
        usage.cost = Some(1.0);
        (reply.model, reply.scene, reply.usage) = (Some((*model).to_owned()), scene.map(str::to_owned), Some(usage));
        session.append(Prompt::new("go")).and_then(|_| session.append(reply)).unwrap();
    }
}

#[test]
fn spending_is_counted_once_whatever_happens_to_the_tree() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    sandbox.configure("models { model \"mock\" { context-window 90000000; input-price 1; output-price 2 } }");
    let costing = |cents: u64| Scripted::says("ok").usage(cents * 8000, cents * 1000);
    server.script([100, 10, 10, 10, 5].map(costing));
    sandbox.ok(&["run", "one"]);
    sandbox.ok(&["-c", "run", "two"]);
    let abandoned = id_at(&sandbox, 2);
    for args in
        [&["replay"][..], &["replay"], &["compact"], &["undo"], &["-c", "delete", "--node", &abandoned], &["gc"]]
    {
        sandbox.ok(args);
    }
    assert_eq!((dollars(&sandbox, &["cost"]), &sandbox.json(&["cost"])["requests"]), ("1.35".to_owned(), &json!(5)));

    sandbox.ok(&["export", "out.json"]);
    for args in [
        &["fork", &id_at(&sandbox, 1), "--new-session"][..],
        &["import", "out.json"],
        &["import", "--copy", "out.json"],
    ] {
        sandbox.ok(args);
    }
    assert_eq!(dollars(&sandbox, &["cost", "total"]), "1.35");
}

#[test]
fn a_price_comes_from_the_catalogue_or_is_unknown() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::OpenAi);
    server.respond(|_| Scripted::says("ok").usage(10_000, 100_000));
    sandbox.ok(&["-m", "gpt-4o", "run", "go"]);
    assert!((sandbox.json(&["cost"])["cost"].as_f64().unwrap() - 1.025).abs() < 1e-9);
    // This one is newer than the crate's catalogue.
    sandbox.ok(&["-m", "gpt-6.3-astra", "run", "go"]);
    assert!((sandbox.json(&["cost"])["cost"].as_f64().unwrap() - 4.08).abs() < 1e-9);
    sandbox.ok(&["-m", "gpt-6.9-astra", "run", "go"]);
    assert!(sandbox.json(&["cost"])["cost"].is_null() && sandbox.json(&["context"])["window"] == 1_050_000);
    sandbox.ok(&["-m", "unheard-of", "run", "go"]);
    assert!(sandbox.json(&["cost"])["cost"].is_null() && sandbox.json(&["cost", "total"])["cost"].is_null());
    let table = sandbox.ok(&["cost"]).stdout;
    assert!(table.contains("unknown") && !table.contains('$'), "{table}");
}

#[test]
fn totals_filter_by_local_day_model_and_scene() {
    let mut sandbox = Sandbox::new();
    sandbox.set("TZ", "JST-9");
    spend(&sandbox, &[("2026-03-01T14:59:59Z", "a", None), ("2026-03-01T15:00:00Z", "a", Some("Plan"))]);
    spend(&sandbox, &[("2026-03-02T14:59:59Z", "b", None), ("2026-03-02T15:00:00Z", "b", None)]);
    let total = |flags: &str| dollars(&sandbox, &[vec!["cost", "total"], flags.split_whitespace().collect()].concat());
    let filters =
        ["", "--from 2026-03-02", "--from 2026-03-02 --to 2026/3/2", "--model B", "--agent plan", "--model c"];
    assert_eq!(filters.map(total), ["4.00", "3.00", "2.00", "2.00", "1.00", "0.00"]);
    for date in ["01/02/2026", "1.2.26", "2026-02-30", "soon"] {
        sandbox.fails(&["cost", "total", "--from", date], 2, &["YYYY-MM-DD"]);
    }
}

#[test]
fn the_trailer_names_each_model_once_in_order_with_its_first_special_scene() {
    let sandbox = Sandbox::new();
    sandbox.configure("scenes { default \"Usual\"; scene name=\"Usual\" }");
    let time = "2026-03-01T00:00:00Z";
    spend(
        &sandbox,
        &[
            (time, "homemade", Some("Usual")),
            (time, "gpt-4o-2024-08-06", None),
            (time, "gpt-4o", Some("Plan")),
            (time, "gpt-4o", Some("Review")),
        ],
    );
    assert_eq!(sandbox.ok(&["assisted-by"]).stdout, "Assisted-By: homemade, openai/gpt-4o (Plan) via Shuvarie\n");
    sandbox.ok(&["new"]);
    sandbox.fails(&["assisted-by"], 1, &["no model has replied"]);
}
