//! goose: a SQLite database, or before 1.10 one JSONL file a session.

use serde_json::{Value, json};

use super::blocks::{self, Loose};
use super::{Beside, Draft, Gaps, Lines, messages};
use crate::formats::import::database::Database;
use crate::{Agent, OriginReason, Part, Purpose, Reply, Result, Summary, TitleSource, Usage};

pub fn recognises(record: &Value) -> bool {
    record["working_dir"].is_string() && record.get("role").is_none()
}

pub fn read(records: Lines, beside: &Beside) -> Vec<Draft> {
    let gaps = records.gaps;
    let records: Vec<(u64, Value)> = records.collect();
    let mut reader = Reader::new(gaps);
    reader.draft.misread_as = messages::misreading(&records);
    for (line, record) in &records {
        if recognises(record) {
            reader.draft.folder = record["working_dir"].string();
            reader.draft.title = record["description"].string().map(|title| (title, TitleSource::Model));
        } else {
            reader.message(*line, record);
        }
    }
    if let Some((_, header)) = records.first() {
        let count = |key: &str| header[format!("accumulated_{key}")].or(&header[key]).count();
        let usage = Usage::new(count("input_tokens"), count("output_tokens"));
        reader.name(beside.stem().unwrap_or_default());
        reader.draft.spend(&reader.unique.clone(), None, Purpose::Reply, &Reply::default(), usage);
    }
    vec![reader.draft]
}

pub fn read_database(database: &Database) -> Result<Vec<Draft>> {
    let sessions = database.rows("SELECT * FROM sessions ORDER BY rowid", [])?;
    let mut readers = Vec::new();
    let all_gaps = Vec::from_iter(sessions.iter().map(|_| Gaps::default()));
    for (session, gaps) in sessions.iter().zip(&all_gaps) {
        let id = session["id"].json_text();
        let mut reader = Reader::new(gaps);
        reader.draft.folder = session["working_dir"].string();
        let source = if session["user_set_name"].count() > 0 { TitleSource::User } else { TitleSource::Model };
        reader.draft.title =
            session["name"].string().or_else(|| session["description"].string()).map(|name| (name, source));
        reader.speaker.provider = session["provider_name"].string();
        reader.speaker.model = parsed(&session["model_config_json"])["model_name"].string();
        for row in database.rows("SELECT * FROM messages WHERE session_id = ? ORDER BY id", [&id])? {
            let (content, metadata) = (parsed(&row["content_json"]), parsed(&row["metadata_json"]));
            if !content.is_array() {
                gaps.elsewhere(format_args!("message {} was left out: its content is not a JSON list", row["id"]));
            }
            let message = json!({ "role": row["role"], "created": row["created_timestamp"], "content": content, "metadata": metadata });
            reader.message(row["id"].count(), &message);
        }
        reader.name(&id);
        if database.has_table("usage_ledger")? {
            let rows = database.rows("SELECT * FROM usage_ledger WHERE session_id = ? ORDER BY id", [&id])?;
            rows.iter().for_each(|row| reader.spend(row));
        }
        readers.push(reader);
    }
    for (index, session) in sessions.iter().enumerate() {
        let parent = sessions.iter().position(|other| other["id"] == session["parent_session_id"]);
        readers[index].draft.origin = parent.map(|parent| (readers[parent].unique.clone(), OriginReason::Worker));
    }
    let mut drafts = Vec::from_iter(readers.into_iter().map(|reader| reader.draft));
    for (draft, gaps) in drafts.iter_mut().zip(all_gaps) {
        draft.gaps = gaps.finish()?;
    }
    Ok(drafts)
}

fn parsed(column: &Value) -> Value {
    serde_json::from_str(column.str()).unwrap_or_default()
}

struct Reader<'a> {
    draft: Draft,
    /// Names the session on any machine.
    unique: String,
    speaker: Reply,
    /// Whether the last message was compacted away, so that injected text after it is the summary.
    follows_compacted: bool,
    gaps: &'a Gaps,
}

impl<'a> Reader<'a> {
    fn new(gaps: &'a Gaps) -> Self {
        Self {
            draft: Draft::new(Agent::Goose),
            unique: String::new(),
            speaker: Reply::default(),
            follows_compacted: false,
            gaps,
        }
    }

    /// goose's ids are a date and a count, which repeat between machines. The time of the first message tells them
    /// apart.
    fn name(&mut self, id: &str) {
        let began = self.draft.nodes.first().and_then(|node| node.at).unwrap_or_default();
        self.unique = format!("{id} {}", began.as_second());
        self.draft.id = Some(self.unique.clone());
        self.draft.shown_id = Some(id.to_owned());
    }

    fn spend(&mut self, row: &Value) {
        let [input, cached, cache_write, output] =
            ["input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"].map(|key| row[key].count());
        let usage = Usage { input, cached, cache_write, output, reasoning: 0, cost: blocks::cost(&row["cost"]) };
        let purpose = if row["is_compaction"].count() > 0 { Purpose::Summary } else { Purpose::Reply };
        let by = Reply { model: row["model"].string(), ..self.speaker.clone() };
        self.draft.spend(
            &format!("{} {}", self.unique, row["id"]),
            row["created_timestamp"].time(),
            purpose,
            &by,
            usage,
        );
    }

    fn message(&mut self, line: u64, message: &Value) {
        let (content, at) = (&message["content"], message["created"].time());
        let is_injected = message["metadata"]["userVisible"] == false;
        let is_compacted = message["metadata"]["agentVisible"] == false;
        let nodes = self.draft.nodes.len();
        let mut has_result = false;
        for block in content.items().iter().filter(|block| block["type"] == "toolResponse") {
            let (outcome, value) = (&block["toolResult"], &block["toolResult"]["value"]);
            let failed = outcome["status"] == "error" || value["isError"] == true;
            let result = blocks::result(outcome["error"].or(value["content"].or(value)), failed);
            self.draft.answer(&block["id"].json_text(), result, at, (self.gaps, line));
            has_result = true;
        }
        if is_injected && std::mem::take(&mut self.follows_compacted) && !blocks::text(content).is_empty() {
            self.draft.push(None, at, Summary::new(blocks::text(content), None));
        } else if is_injected {
            self.draft.note(None, at, blocks::note(content, !is_compacted));
        } else if message["role"] == "assistant" {
            let reply = Reply { parts: parts(content), ..self.speaker.clone() };
            if !reply.parts.is_empty() {
                self.draft.push(None, at, reply);
            }
        } else if let prompt = blocks::prompt(content)
            && (!prompt.text.is_empty() || !prompt.attachments.is_empty())
        {
            self.draft.push(None, at, prompt);
        }
        if !is_injected {
            self.follows_compacted = is_compacted;
        }
        if self.draft.nodes.len() == nodes && !has_result {
            self.gaps.unless_blank(line, content);
        }
    }
}

/// Text and thinking can be one block for each token.
fn parts(content: &Value) -> Vec<Part> {
    let is_same_run =
        |one: &Value, next: &Value| one["type"] == next["type"] && (one["type"] == "text" || one["type"] == "thinking");
    let part = |run: &[Value]| {
        let joined = |key: &str| run.iter().map(|block| block[key].str()).collect::<String>();
        let (last, call) = (&run[run.len() - 1], &run[0]["toolCall"]["value"]);
        match last["type"].str() {
            "text" => blocks::prose(&joined("text")),
            "thinking" => blocks::reasoning(&joined("thinking"), "anthropic", &last["signature"]),
            "toolRequest" => Some(blocks::call(&last["id"], call["name"].str(), &call["arguments"]).into()),
            _ => blocks::part(last, "anthropic"),
        }
    };
    content.items().chunk_by(is_same_run).filter_map(part).collect()
}
