//! Copies cargo's stderr to the screen, so that cargo's bar stays below ours.

use std::io::{BufReader, Read};

use super::screen::{ERASE_LINE, Screen};

/// Returns when cargo closes its stderr.
pub fn relay(stderr: impl Read, screen: &Screen) {
    let bar = screen.add_bottom_bar("{wide_msg}");
    let mut pending = Vec::new();
    for byte in BufReader::new(stderr).bytes().map_while(Result::ok) {
        // Cargo ends a message with a line feed, and its bar with a carriage return.
        if byte != b'\n' && byte != b'\r' {
            pending.push(byte);
            continue;
        }
        let text = String::from_utf8_lossy(&pending).replace(ERASE_LINE, "");
        pending.clear();
        if byte == b'\r' {
            bar.set_message(text);
        } else {
            // Cargo draws its bar again if it still has one.
            bar.set_message("");
            screen.line(&text);
        }
    }
    bar.finish_and_clear();
}
