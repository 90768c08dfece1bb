use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use shuvarie::files::LineCount;
use shuvarie::formats::{self, ExportOptions, TreeRow};
use shuvarie::{Exclusion, Kind, NodeId, OutlineEntry, SessionId, SessionInfo};

use crate::cli::Invocation;
use crate::cli::output::{self, ACCENT, CAUTION, FAINT, paint};
use crate::display;
use crate::host::reports::describe;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie tree\n  shuvarie tree --format html > tree.html")]
pub struct Args {
    /// How to print it
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Html,
}

#[derive(Serialize)]
struct Entry<'a> {
    id: NodeId,
    parent: Option<NodeId>,
    kind: Kind,
    preview: &'a str,
    active: bool,
    label: Option<&'a str>,
    interrupted: bool,
    /// On a node that the active path leaves out.
    #[serde(skip_serializing_if = "Option::is_none")]
    exclusion: Option<Exclusion>,
    /// On a prompt whose turn changed files.
    #[serde(skip_serializing_if = "Option::is_none")]
    lines: Option<Value>,
    /// The sessions of the workers that a reply began.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    workers: Vec<SessionId>,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let session = call.view()?;
    let exclusions = session.exclusions()?;
    let workers = session.workers()?;
    let workers_of =
        |node| Vec::from_iter(workers.iter().filter(|worker| worker.origin.is_some_and(|it| it.node == Some(node))));
    // The tree is worth drawing even if the record of the files is damaged.
    let counts = |outline: &[OutlineEntry]| {
        call.workspace.files(session.store()).and_then(|files| files.line_counts(&session, outline)).unwrap_or_default()
    };
    match args.format {
        _ if call.flags.json => {
            let outline = session.outline()?;
            let counts = counts(&outline);
            output::json_array(outline.iter().enumerate().map(|(index, node)| {
                let (parent, label) = (node.parent.map(|parent| outline[parent].id), node.label.as_deref());
                Ok(Entry {
                    id: node.id,
                    parent,
                    kind: node.kind,
                    preview: node.preview(),
                    active: node.active,
                    label,
                    interrupted: node.cut,
                    exclusion: exclusions.of(node.id),
                    workers: workers_of(node.id).iter().map(|worker| worker.id).collect(),
                    lines: counts.get(&index).map(|count| json!({ "added": count.added, "removed": count.removed })),
                })
            }))
        }
        Format::Markdown => output::line(display::clean(formats::tree_markdown(&session)?.trim_end())),
        Format::Html => {
            let mut options = ExportOptions::default();
            options.format = formats::Format::Html;
            Ok(formats::export(&session, &mut io::stdout().lock(), &options).map(drop)?)
        }
        Format::Text => {
            let (outline, mut out) = (session.outline()?, output::styled());
            let (leaf, columns) = (outline.iter().rposition(|node| node.active), output::columns());
            let counts = counts(&outline);
            for row in formats::tree_rows(&outline) {
                let node = &outline[row.index];
                let remarks = Remarks {
                    is_leaf: Some(row.index) == leaf,
                    count: counts.get(&row.index),
                    workers: workers_of(node.id),
                    exclusion: exclusions.of(node.id),
                };
                write_row(&mut out, row, node, &remarks, columns)?;
            }
            Ok(out.flush()?)
        }
    }
}

/// What a row shows besides its node.
struct Remarks<'a> {
    is_leaf: bool,
    count: Option<&'a LineCount>,
    workers: Vec<&'a SessionInfo>,
    exclusion: Option<Exclusion>,
}

fn write_row(
    out: &mut impl Write,
    row: TreeRow,
    node: &OutlineEntry,
    remarks: &Remarks,
    columns: Option<usize>,
) -> io::Result<()> {
    const MARGIN: usize = "* 12345678 ".len();
    let rails = "│  ".repeat(row.indent);
    let lead = if row.starts_branch {
        format!("{}├─ ", "│  ".repeat(row.indent.saturating_sub(1)))
    } else {
        rails.clone()
    };
    let count = remarks.count.map(|count| format!("  {count}")).unwrap_or_default();
    let room =
        columns.map_or(usize::MAX, |columns| columns.saturating_sub(MARGIN + 3 * row.indent + count.len()).max(12));
    let fit = |text: &str| display::shorten(&display::clean_line(text), room).into_owned();

    let mut label = node.label.as_ref().map(|label| format!("[{label}] ")).unwrap_or_default();
    if let Some(exclusion) = remarks.exclusion {
        label += &format!("({}) ", describe::exclusion(exclusion));
    }
    let text = match (node.kind, node.preview()) {
        (Kind::Prompt, preview) => paint(ACCENT, fit(&format!("{label}> {preview}"))) + &count,
        (Kind::Reply, "") if node.cut => paint(CAUTION, fit(&format!("{label}(cut)"))),
        (Kind::Reply, "") => {
            paint(FAINT, fit(&format!("{label}{}", if node.calls().next().is_some() { "(calls)" } else { "(empty)" })))
        }
        (Kind::Reply, preview) => fit(&format!("{label}{}{preview}", if node.cut { "(cut) " } else { "" })),
        (kind, preview) => paint(CAUTION, fit(&format!("{label}{kind}: {preview}"))),
    };
    let mark = |active| if !node.active { " " } else { active };
    writeln!(out, "{} {} {lead}{text}", mark(if remarks.is_leaf { "@" } else { "*" }), paint(FAINT, node.id.short()))?;
    let worker =
        |it: &&SessionInfo| format!("  ↳ {} ({}) {}", it.id.short(), display::count(it.nodes, "node"), it.title);
    let mut lines = node.calls().map(|call| format!("• {call}")).chain(remarks.workers.iter().map(worker));
    lines.try_for_each(|line| writeln!(out, "{:MARGIN$}{rails}{}", "", paint(FAINT, fit(&line))))
}
