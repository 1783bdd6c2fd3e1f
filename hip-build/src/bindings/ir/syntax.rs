//! Symbols, lists and strings, as LLVM IR spells them.

/// Splits the text after an `@` into the symbol, with any quotes, and the rest.
pub fn split_symbol(text: &str) -> Option<(&str, &str)> {
    let end = match text.strip_prefix('"') {
        Some(quoted) => quoted.find('"')? + "\"\"".len(),
        None => text.find([' ', '('])?,
    };
    Some(text.split_at(end))
}

/// Splits at the commas that are outside quotes and brackets.
pub fn split_list(text: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    let mut is_quoted = false;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'(' | b'{' => depth += 1,
            b')' | b'}' => depth -= 1,
            b',' if depth == 0 => {
                items.push(text[start..at].trim_start());
                start = at + 1;
            }
            _ => {}
        }
    }
    let last = text[start..].trim_start();
    if !last.is_empty() {
        items.push(last);
    }
    items
}

/// Removes a string's quotes and escapes. `\C3` is a byte, and `\\` is a backslash.
pub fn unquote(text: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = text.trim_matches('"');
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let (digits, after) = escaped.split_at_checked(2).unwrap_or_default();
        if let Ok(byte) = u8::from_str_radix(digits, 16) {
            bytes.push(byte);
            rest = after;
        } else {
            bytes.push(b'\\');
            rest = escaped.strip_prefix('\\').unwrap_or(escaped);
        }
    }
    bytes.extend_from_slice(rest.as_bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}
