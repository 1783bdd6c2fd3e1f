//! The options that have a tool write other files than its output, or name one in it.

/// The front end's.
const OPTIONS: &str = "-split-dwarf-output -split-dwarf-file -coverage-notes-file \
    -coverage-data-file -ftime-trace -stack-usage-file -opt-record-file -stats-file -save-temps \
    -serialize-diagnostic-file -diagnostic-log-file -header-include-file -dependency-dot";

/// lld's options whose value is a file to write.
const LINKER_OPTIONS: &str = "Map why-extract print-archive-stats print-symbol-order reproduce \
    opt-remarks-filename time-trace-file lto-obj-path stats-file";

/// The file that an option of lld has it write. That is empty if it is the next word.
pub fn named_by_linker_option(word: &str) -> Option<&str> {
    let option = word.strip_prefix('-')?.trim_start_matches('-');
    let option = option.strip_prefix("plugin-opt=").unwrap_or(option);
    let (name, file) = option.split_once('=').unwrap_or((option, ""));
    // Without a value, this one names its file after the output.
    let is_listed = name == "time-trace" && !file.is_empty();
    (is_listed || LINKER_OPTIONS.split(' ').any(|it| it == name)).then_some(file)
}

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
