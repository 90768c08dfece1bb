//! Cutting off a server that sends without end.
//!
//! genai reads each event of a stream, and any other response, whole before it hands over a byte, and has no limit on
//! that. All that shows meanwhile is what the reading costs.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use super::{Failure, Trouble};

/// Far more than any model writes at once. Past it, a server is not answering but flooding.
const REPLY_BYTES: usize = 16 << 20;
/// What a call or any other part of a reply counts for besides its text, as it costs about that much to hold.
pub const PART_BYTES: usize = 1 << 10;
/// Reading takes a few copies of what is read.
const SWELLING_BYTES: usize = 4 * REPLY_BYTES;
/// genai goes over all of an unfinished event again for each packet, so an endless one takes time sooner than memory.
/// This is enough for an image of several megabytes.
const BUSY_TIME: Duration = Duration::from_secs(10);

/// More than one packet can cost. Anything beyond is another thread's memory, or time that the process was suspended.
const MOST_IN_A_POLL: (usize, Duration) = (1 << 20, Duration::from_secs(1));
/// Most events are whole after this many polls, and so cost no look at the memory.
const USUAL_POLLS: usize = 3;

pub fn ensure_reply_fits(bytes: usize) -> Result<(), Failure> {
    if bytes > REPLY_BYTES { Err(too_large()) } else { Ok(()) }
}

/// Gives `reading` up once it has cost more than any reply would explain. Waiting costs nothing.
pub async fn watch<T>(reading: impl Future<Output = T>) -> Result<T, Failure> {
    let (mut reading, mut spent) = (pin!(reading), Spent::default());
    poll_fn(|context| {
        let started = Instant::now();
        match reading.as_mut().poll(context) {
            Poll::Ready(value) => Poll::Ready(Ok(value)),
            Poll::Pending => {
                spent.add_poll(started.elapsed()).map_or_else(|flood| Poll::Ready(Err(flood)), |()| Poll::Pending)
            }
        }
    })
    .await
}

#[derive(Default)]
struct Spent {
    polls: usize,
    busy: Duration,
    peak_resident: Option<usize>,
    swelling: usize,
}

impl Spent {
    fn add_poll(&mut self, took: Duration) -> Result<(), Failure> {
        let (most_bytes, most_time) = MOST_IN_A_POLL;
        self.polls += 1;
        self.busy += took.min(most_time);
        if self.polls > USUAL_POLLS
            && let Some(resident) = memory_stats::memory_stats().map(|memory| memory.physical_mem)
        {
            self.swelling += resident.saturating_sub(self.peak_resident.unwrap_or(resident)).min(most_bytes);
            self.peak_resident = self.peak_resident.max(Some(resident));
        }
        if self.busy > BUSY_TIME {
            let seconds = BUSY_TIME.as_secs();
            let message = format!("one event of the reply is too large to read within the limit of {seconds} seconds");
            return Err(Failure::new(Trouble::TooLarge, message));
        }
        if self.swelling > SWELLING_BYTES { Err(too_large()) } else { Ok(()) }
    }
}

fn too_large() -> Failure {
    Failure::new(Trouble::TooLarge, format!("the reply is larger than the limit of {} MiB", REPLY_BYTES >> 20))
}
