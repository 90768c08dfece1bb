//! Seeded sessions that read like a coding agent's, the same on every run.
//!
//! A turn is a 200-character prompt, and a 600-character reply with one tool call whose result has 1,500 characters.
//! Words follow Zipf's law, and results mix source code, searches, compiler errors and logs, so that the text
//! compresses and indexes about as real text does.

use fastrand::Rng;
use shuvarie::{NodeId, Part, Prompt, Reply, Result, Session, Store, ToolCall, ToolResult, ToolStatus, Usage};

/// The commonest words, most frequent first. Rarer ones are made up from syllables.
const WORDS: &str = "the to a and of in is it that for this with we not on be as so if but from when now are then can \
    file test function error should will one all which each before after here there into only also use call return \
    value type change code case first new line path read write check run fix add make need does still because while \
    same other every without already instead between string list field method module build request response server \
    client config parser buffer index query cache thread lock queue handler token stream branch commit session user \
    message option default missing empty wrong failing passes update remove rename move keep look find seems reason \
    problem result output input argument variable struct trait import export version package library script command \
    timeout retry memory socket header status schema column table migration window layout render event state context \
    length offset range limit number order parent child node tree root leaf key name time size count format encode \
    decode validate compile deploy release warning panic overflow race deadlock regression coverage fixture snapshot \
    behaviour approach simpler earlier later above below inside outside whether otherwise probably exactly actually \
    naïve café 错误 请修复 テスト ошибка";
const SYLLABLES: &str = "al an ar ba ber ca co con de di dis el en er ex fi for ga gen hy ic im in is ka la le li lo ma \
    men mi mo na ne no ob or pa per po pre pro qui ra re ri ro sa se si sta sub ta te ter ti to tra tri un va ver vi";
const RARE_WORDS: usize = 30_000;
/// Turns are cut from this much prose and this much output, which is far quicker than composing each.
const POOL_BYTES: usize = 4 << 20;

/// How a session's turns hang together.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Each turn follows the last, as in one long conversation.
    Chain,
    /// One turn in four starts again from one of the last eight, as when someone keeps trying other prompts.
    Bushy,
}

/// The text of one turn, which is two nodes.
pub struct Turn {
    /// What the user asked.
    pub prompt: String,
    /// The reply's prose.
    pub reply: String,
    /// The id of its call.
    pub call_id: String,
    /// The command that it ran.
    pub command: String,
    /// What the command printed.
    pub output: String,
}

impl Turn {
    /// The turn's nodes.
    pub fn into_nodes(self) -> (Prompt, Reply) {
        let arguments = serde_json::json!({ "command": self.command });
        let mut call = ToolCall::new(self.call_id, "run_shell", arguments.to_string());
        call.result = ToolResult::new(ToolStatus::Ok, self.output);
        let mut reply = Reply::from_text(self.reply);
        reply.parts.push(Part::from(call));
        (reply.provider, reply.model) = (Some("local".to_owned()), Some("bench".to_owned()));
        reply.usage = Some(Usage::new(12_000, 180));
        (Prompt::new(self.prompt), reply)
    }
}

/// A source of turns.
pub struct Workload {
    rng: Rng,
    words: Vec<String>,
    prose: String,
    output: String,
}

impl Workload {
    /// The same seed gives the same text.
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let syllables: Vec<&str> = SYLLABLES.split_whitespace().collect();
        let made_up = |_| (0..rng.usize(2..5)).map(|_| syllables[rng.usize(..syllables.len())]).collect();
        let words = WORDS.split_whitespace().map(str::to_owned).chain((0..RARE_WORDS).map(made_up)).collect();
        let mut workload = Self { rng, words, prose: String::new(), output: String::new() };
        while workload.prose.len() < POOL_BYTES {
            let sentence = workload.sentence();
            workload.prose.push_str(&sentence);
        }
        while workload.output.len() < POOL_BYTES {
            let block = workload.block();
            workload.output.push_str(&block);
        }
        workload
    }

    /// The next turn.
    pub fn turn(&mut self) -> Turn {
        // Real output keeps bringing words that were never seen before.
        let mut output = format!("at {:07x}\n", self.rng.u32(..1 << 28));
        output.push_str(cut(&self.output, '\n', 1500 - output.len(), &mut self.rng));
        Turn {
            prompt: self.prose(200),
            reply: self.prose(600),
            call_id: format!("call_{:016x}", self.rng.u64(..)),
            command: format!("rg -n {} {}", self.identifier(), self.path()),
            output,
        }
    }

    /// About `bytes` of Markdown prose, up to a megabyte.
    pub fn prose(&mut self, bytes: usize) -> String {
        cut(&self.prose, '.', bytes, &mut self.rng).to_owned()
    }

    /// Which turn the turn numbered `turn` follows.
    pub fn parent_of(&mut self, turn: usize, shape: Shape) -> Option<usize> {
        let starts_again = shape == Shape::Bushy && turn > 8 && self.rng.u8(..4) == 0;
        turn.checked_sub(if starts_again { self.rng.usize(2..=8) } else { 1 })
    }

    /// Appends turns until the session has `nodes` nodes.
    pub fn grow(&mut self, session: &mut Session, nodes: u64, shape: Shape) -> Result<()> {
        let mut replies: Vec<NodeId> = Vec::new();
        for _ in (session.info()?.nodes..nodes).step_by(2) {
            if let Some(parent) = self.parent_of(replies.len(), shape).filter(|parent| parent + 1 < replies.len()) {
                session.fork(replies[parent])?;
            }
            let (prompt, reply) = self.turn().into_nodes();
            session.append(prompt)?;
            replies.push(session.append(reply)?);
        }
        Ok(())
    }

    /// Adds `sessions` chains of `nodes` nodes each.
    pub fn fill_library(&mut self, store: &Store, sessions: usize, nodes: u64) -> Result<()> {
        (0..sessions).try_for_each(|_| self.grow(&mut store.create_session()?, nodes, Shape::Chain))
    }

    /// A rank that is uniform in its logarithm is Zipf's law.
    fn word(&mut self) -> String {
        let rank = (self.words.len() as f64).powf(self.rng.f64()) as usize;
        self.words[rank - 1].clone()
    }

    fn phrase(&mut self, words: std::ops::Range<usize>) -> String {
        (0..self.rng.usize(words)).map(|_| self.word()).collect::<Vec<_>>().join(" ")
    }

    fn noun(&mut self) -> String {
        let rank = 40 + 2000_f64.powf(self.rng.f64()) as usize;
        self.words[rank].clone()
    }

    fn identifier(&mut self) -> String {
        match self.rng.u8(..4) {
            0 => self.noun(),
            1 => self.noun() + &capitalised(&self.noun()),
            _ => format!("{}_{}", self.noun(), self.noun()),
        }
    }

    fn path(&mut self) -> String {
        format!("src/{}/{}.rs", self.noun(), self.noun())
    }

    fn sentence(&mut self) -> String {
        let start = capitalised(&self.phrase(3..10));
        let middle = match self.rng.u8(..8) {
            0 | 1 => format!(" `{}`", self.identifier()),
            2 => format!(" `{}`", self.path()),
            3 => format!(" **{}**", self.word()),
            4 => ",".to_owned(),
            _ => String::new(),
        };
        format!("{start}{middle} {}.{}", self.phrase(2..9), if self.rng.u8(..4) == 0 { "\n\n" } else { " " })
    }

    /// Some lines of one kind of output, which share their names as real lines do.
    fn block(&mut self) -> String {
        let names: Vec<String> = (0..8).map(|_| self.identifier()).collect();
        let (kind, path, first_line) = (self.rng.u8(..6), self.path(), self.rng.u32(1..900));
        let line = |number| {
            let [a, b, c] = [(); 3].map(|()| &names[self.rng.usize(..names.len())]);
            let code = match self.rng.u8(..7) {
                0 => format!("pub fn {a}(&self, {b}: &{}) -> Result<()> {{", capitalised(c)),
                1 => format!("    let {a} = self.{b}.{c}({})?;", self.rng.u8(..)),
                2 => format!("    if {a}.is_empty() {{ return Err(Error::{}); }}", capitalised(b)),
                3 => format!("    // {}", self.phrase(4..11)),
                4 => format!("    for {a} in &{b} {{ {c}.push({a}); }}"),
                5 => format!("    assert_eq!({a}.len(), {});", self.rng.u8(..40)),
                _ => "}".to_owned(),
            };
            match kind {
                0..=2 => format!("{code}\n"),
                3 => format!("{path}:{number}:{code}\n"),
                4 if number % 4 == 0 => format!("error: {}\n  --> {path}:{number}\n", self.phrase(4..9)),
                4 => format!("{number} | {code}\n"),
                _ => format!("test {}::{a}_{b} ... ok ({} ms)\n", names[0], self.rng.u16(..900)),
            }
        };
        (first_line..first_line + 14).map(line).collect()
    }
}

fn capitalised(text: &str) -> String {
    let mut text = text.to_owned();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

/// `bytes` of `pool`, from just after some `boundary`.
fn cut<'a>(pool: &'a str, boundary: char, bytes: usize, rng: &mut Rng) -> &'a str {
    let rest = &pool[pool.floor_char_boundary(rng.usize(..pool.len() - bytes - 1000))..];
    let rest = rest.split_once(boundary).map_or(rest, |(_, after)| after.trim_start());
    &rest[..rest.floor_char_boundary(bytes)]
}
