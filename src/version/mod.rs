//! Version order, by each ecosystem's own rules, and ranges of versions.

mod alpine;
mod composer;
mod conda;
mod debian;
mod maven;
mod pep440;
mod range;
mod rpm;
mod rubygems;
mod scan;
mod semver;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

pub use range::Range;

/// Longer text is not a version. This also bounds the nesting of a Maven version.
const MAX_LENGTH: usize = 256;

/// The rules by which an ecosystem orders its versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Semver,
    Pep440,
    /// Semver, where the leading `v` is usual: the proxy writes it and OSV does not.
    Go,
    /// Not transitive for some odd spellings, as in Maven itself: do not give it to `sort_by`.
    Maven,
    RubyGems,
    Composer,
    NuGet,
    Conda,
    Debian,
    Rpm,
    Alpine,
    Cran,
    /// Labels such as image tags, which are equal or unrelated.
    Opaque,
}

impl Order {
    /// `None` when either text is not a version of this order.
    pub fn compare(self, left: &str, right: &str) -> Option<Ordering> {
        self.parse(left)?.compare(&self.parse(right)?)
    }

    pub fn is_valid(self, version: &str) -> bool {
        self.parse(version).is_some()
    }

    #[cfg(test)]
    fn is_prerelease(self, version: &str) -> bool {
        match self.parse(version) {
            Some(parsed) => parsed.is_prerelease(),
            None => self == Order::Composer && composer::is_branch(version),
        }
    }

    /// The highest stable version, else the highest prerelease. Invalid versions are passed over,
    /// and of equal or unrelated ones the last wins.
    pub fn newest<'a>(self, versions: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        versions
            .into_iter()
            .filter_map(|text| Some((text, self.parse(text)?)))
            .max_by(|(_, left), (_, right)| {
                let stability = right.is_prerelease().cmp(&left.is_prerelease());
                stability.then_with(|| left.compare(right).unwrap_or(Ordering::Equal))
            })
            .map(|(text, _)| text)
    }

    fn parse(self, text: &str) -> Option<Parsed> {
        if text.is_empty() || text.len() > MAX_LENGTH || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return None;
        }
        Some(match self {
            Order::Semver | Order::Go => Parsed::Semver(semver::Version::parse(text)?),
            Order::NuGet => Parsed::Semver(semver::Version::parse_nuget(text)?),
            Order::Pep440 => Parsed::Pep440(pep440::Version::parse(text)?),
            Order::Maven => Parsed::Maven(maven::Version::parse(text)?),
            Order::RubyGems => Parsed::RubyGems(rubygems::Version::parse(text)?),
            Order::Composer => Parsed::Composer(composer::Version::parse(text)?),
            Order::Conda => Parsed::Conda(conda::Version::parse(text)?),
            Order::Debian => Parsed::Debian(debian::Version::parse(text)?),
            Order::Rpm => Parsed::Rpm(rpm::Version::parse(text)?),
            Order::Alpine => Parsed::Alpine(alpine::Version::parse(text)?),
            Order::Cran => Parsed::Cran(parse_cran(text)?),
            Order::Opaque => Parsed::Opaque(text.to_owned()),
        })
    }
}

/// Only values of one variant are ever compared.
#[derive(PartialEq, PartialOrd)]
enum Parsed {
    Semver(semver::Version),
    Pep440(pep440::Version),
    Maven(maven::Version),
    RubyGems(rubygems::Version),
    Composer(composer::Version),
    Conda(conda::Version),
    Debian(debian::Version),
    Rpm(rpm::Version),
    Alpine(alpine::Version),
    Cran(scan::Padded<scan::Number>),
    Opaque(String),
}

impl Parsed {
    fn compare(&self, other: &Parsed) -> Option<Ordering> {
        match self {
            Parsed::Opaque(_) => (self == other).then_some(Ordering::Equal),
            _ => self.partial_cmp(other),
        }
    }

    fn is_prerelease(&self) -> bool {
        match self {
            Parsed::Semver(version) => version.is_prerelease(),
            Parsed::Pep440(version) => version.is_prerelease(),
            Parsed::Maven(version) => version.is_prerelease(),
            Parsed::RubyGems(version) => version.is_prerelease(),
            Parsed::Composer(version) => version.is_prerelease(),
            Parsed::Conda(version) => version.is_prerelease(),
            Parsed::Debian(version) => version.is_prerelease(),
            Parsed::Rpm(version) => version.is_prerelease(),
            Parsed::Alpine(version) => version.is_prerelease(),
            Parsed::Cran(_) | Parsed::Opaque(_) => false,
        }
    }
}

/// R's versions are numbers joined by `.` or `-`, which mean the same.
fn parse_cran(text: &str) -> Option<scan::Padded<scan::Number>> {
    text.split(['.', '-']).map(scan::number).collect()
}
