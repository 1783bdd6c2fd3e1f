//! The front end's options that have it write other files than its output, or name one in it.

const OPTIONS: &str = "-split-dwarf-output -split-dwarf-file -coverage-notes-file \
    -coverage-data-file -ftime-trace -stack-usage-file -opt-record-file -stats-file -save-temps \
    -serialize-diagnostic-file -diagnostic-log-file -header-include-file -dependency-dot";

pub fn is_option(option: &str) -> bool {
    OPTIONS.split(' ').any(|listed| listed == option)
}

/// Each such option in a command, with its value if it has one.
pub fn in_command(words: &[String]) -> Vec<(&str, &str)> {
    let mut found = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let next = words.get(index + 1).filter(|it| !it.starts_with('-'));
        let (option, value) = word
            .split_once('=')
            .unwrap_or((word, next.map_or("", String::as_str)));
        if is_option(option) {
            found.push((option, value));
        }
    }
    found
}
