//! Moving the bytes of a large file on one thread while another composes or parses them.

use std::fs::File;
use std::io::{self, BufRead, Cursor, Read, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::threads::join;

const SYNC_INTERVAL: Duration = Duration::from_millis(50);
const PIECE_BYTES: usize = 256 << 10;
const PIECES_WAITING: usize = 4;

/// Carries bytes to another thread, without the system calls and the small buffer of a real pipe.
pub fn pipe() -> (Sender, Receiver) {
    let (sender, pieces) = mpsc::sync_channel(PIECES_WAITING);
    (Sender { pieces: sender, piece: Vec::new() }, Receiver { pieces, current: Cursor::default() })
}

/// It is buffered, and has to be flushed.
pub struct Sender {
    pieces: mpsc::SyncSender<Vec<u8>>,
    piece: Vec<u8>,
}

pub struct Receiver {
    pieces: mpsc::Receiver<Vec<u8>>,
    current: Cursor<Vec<u8>>,
}

impl Read for Receiver {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.fill_buf()?.is_empty()
            && let Ok(piece) = self.pieces.recv()
        {
            self.current = Cursor::new(piece);
        }
        self.current.read(buffer)
    }
}

impl Write for Sender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.piece.len() == PIECE_BYTES {
            self.flush()?;
        }
        let taken = bytes.len().min(PIECE_BYTES - self.piece.len());
        self.piece.reserve_exact(PIECE_BYTES - self.piece.len());
        self.piece.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.pieces.send(std::mem::take(&mut self.piece)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

/// Puts what `compose` writes in `file`, and has the disk take it as it comes, so that the last sync has little left
/// to wait for. If the file fails, `compose` only sees a broken pipe, and the cause is returned here.
pub fn write<T>(mut file: &File, compose: impl FnOnce(&mut Sender) -> T) -> io::Result<T> {
    std::thread::scope(|scope| {
        let (mut sender, receiver) = pipe();
        let (writing, ended) = mpsc::channel::<()>();
        let syncer = scope.spawn(move || {
            while ended.recv_timeout(SYNC_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                file.sync_data()?;
            }
            Ok(())
        });
        let writer = scope.spawn(move || {
            let _writing = writing;
            receiver.pieces.into_iter().try_for_each(|piece| file.write_all(&piece))
        });
        let composed = compose(&mut sender);
        drop(sender);
        join(writer).and(join(syncer)).map(|()| composed)
    })
}
