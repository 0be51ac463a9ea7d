//! Says how to run this very command as root.

use crate::output::shell_word;

/// The advice that follows "… needs root".
pub fn advice() -> String {
    let program = garboard_host::process::own_binary().into_os_string();
    let arguments: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let variables = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
    let command = command(&program.to_string_lossy(), &arguments, variables);
    let without = match arguments.first().map(String::as_str) {
        Some("up") => "\n\nA new cluster with --nodes 0 or --simulated-nodes N needs no root, but runs no container.",
        _ => "",
    };
    format!("Run:\n\n  {command}{without}")
}

/// The program is named in full and settings are named for keeping, because `sudo` has its own `PATH` and environment.
fn command(program: &str, arguments: &[String], variables: impl Iterator<Item = String>) -> String {
    let matters = |name: &String| {
        name.starts_with("GARBOARD_")
            || ["XDG_STATE_HOME", "XDG_CACHE_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"].contains(&name.as_str())
            || ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].contains(&name.to_uppercase().as_str())
    };
    let kept: Vec<String> = variables.filter(matters).map(|name| shell_word(&name)).collect();
    let keep = if kept.is_empty() { String::new() } else { format!(" --preserve-env={}", kept.join(",")) };
    let words: Vec<String> =
        [program].into_iter().chain(arguments.iter().map(String::as_str)).map(shell_word).collect();
    format!("sudo{keep} {}", words.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_keeps_its_words_and_settings() {
        let arguments = ["up", "--dir", "my $dir"].map(String::from);
        let with =
            |variables: &[&str]| command("/bin/garboard", &arguments, variables.iter().map(|name| name.to_string()));
        assert_eq!(with(&["HOME"]), "sudo /bin/garboard up --dir 'my $dir'");
        assert!(
            with(&["GARBOARD_PROGRAMS", "https_proxy"])
                .starts_with("sudo --preserve-env=GARBOARD_PROGRAMS,https_proxy /")
        );
    }
}
