//! Names the archives in this machine's APT sources, so that each can be adopted as a repository.

use super::adopt::output;
use url::Url;

/// apt reads its own sources, in either format. The answer needs no network and no earlier `apt-get update`.
pub(super) fn archives() -> Vec<(String, String)> {
    let targets = output("apt-get", &["indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]);
    name_archives(&targets.unwrap_or_default(), |list| std::fs::read_to_string(list).ok())
}

/// Each line of `targets` is an address and a suite. An archive is named by the last segment of its address, which
/// is the same on every mirror of it, or else by its host.
fn name_archives(targets: &str, read_file: impl Fn(&str) -> Option<String>) -> Vec<(String, String)> {
    let mut archives: Vec<(String, String)> = Vec::new();
    for (address, suite) in targets.lines().filter_map(|line| line.split_once(' ')) {
        // Cloud images keep the address in a list of mirrors.
        let list = address.strip_prefix("mirror+file:").and_then(|list| read_file(list.trim_end_matches('/')));
        let listed = list.iter().flat_map(|list| list.lines()).filter_map(|line| line.split_whitespace().next());
        let mut urls = listed.chain([address]).filter_map(|address| Url::parse(address).ok());
        let Some(url) = urls.find(|url| matches!(url.scheme(), "http" | "https")) else { continue };
        let (address, host) = (url.as_str().trim_end_matches('/'), url.host_str().unwrap_or_default());
        let last = url.path().rsplit('/').find(|segment| !segment.is_empty()).unwrap_or(host);
        let usual = if suite.ends_with("-security") && !last.ends_with("security") { "-security" } else { "" };
        // A vendor's archive often ends in the distribution's name too, below a longer path.
        let is_plain = url.path().trim_matches('/').split('/').count() == 1;
        let names = [format!("{last}{usual}"), if last == host { host.into() } else { format!("{host}-{last}") }]
            .map(|name| format!("apt/{name}").to_lowercase());
        let is_distribution = |line: &str| line.starts_with(address) && line.ends_with("-updates");
        let is_vendor =
            !is_plain && usual.is_empty() && !last.ends_with("security") && !targets.lines().any(is_distribution);
        let mut names = names.into_iter().skip(usize::from(is_vendor));
        let name = names.find(|name| archives.iter().all(|(taken, _)| taken != name));
        if archives.iter().all(|(_, known)| known != address) {
            archives.extend(name.map(|name| (name, address.into())));
        }
    }
    archives
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn archives_are_named_as_their_mirrors_name_them() {
        let targets = "https://vendor.example/linux/debian/ twelve\n\
                       http://upstream.example/pub/debian/ twelve\nhttp://upstream.example/pub/debian/ twelve-updates\n\
                       mirror+file:/etc/apt/security.list/ twelve-security\nfile:/srv/debs/ ./\n\
                       http://a.example/ubuntu/ noble\nhttp://b.example/ubuntu/ noble-security\nhttp://c.example/ ./\n";
        let list = |_: &str| Some("# mirrors\r\nhttps://upstream.example/debian-security\tpriority:1\r\n".into());
        let expected = [
            ("apt/vendor.example-debian", "https://vendor.example/linux/debian"),
            ("apt/debian", "http://upstream.example/pub/debian"),
            ("apt/debian-security", "https://upstream.example/debian-security"),
            ("apt/ubuntu", "http://a.example/ubuntu"),
            ("apt/ubuntu-security", "http://b.example/ubuntu"),
            ("apt/c.example", "http://c.example"),
        ];
        assert_eq!(name_archives(targets, list), expected.map(|(name, url)| (name.into(), url.into())));
    }
}
