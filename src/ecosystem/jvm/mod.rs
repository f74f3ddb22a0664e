//! Projects that Maven or Gradle builds. Both write JUnit reports without being asked.

use super::format::junit;
use super::{Ecosystem, Embedded, Folder, Ran, Reports, Results, Suite, embed};

const REPORT_FOLDERS: [&str; 3] =
    ["target/surefire-reports/", "target/failsafe-reports/", "build/test-results/"];

pub struct Jvm;

impl Ecosystem for Jvm {
    fn embedded(&self) -> Embedded {
        embed!["bin/mvn", "settings.xml"]
    }

    fn suite(&self, folder: &Folder<'_, '_>) -> Option<Suite> {
        let origin = folder.markers("jvm").next()?;
        let (program, arguments) = if origin == "pom.xml" {
            let by_wrapper = folder.has("mvnw") && !folder.is_installed("mvn");
            (if by_wrapper { "./mvnw" } else { "mvn" }, "--batch-mode --fail-at-end test")
        } else {
            // A build often needs the very version of Gradle that its wrapper names. Tests that
            // Gradle takes to be up to date would write no report.
            let program = if folder.has("gradlew") { "./gradlew" } else { "gradle" };
            (program, "--no-daemon --no-build-cache --continue cleanTest test")
        };
        let ready = folder.is_installed(if program.starts_with("./") { "java" } else { program });
        Some(Suite::new(origin, format!("{program} {arguments}"), ready))
    }

    fn read(&self, _reports: &Reports, ran: &Ran<'_>) -> Vec<Results> {
        let reports = ran.files(|path| REPORT_FOLDERS.iter().any(|folder| path.contains(folder)));
        let mut all: Vec<_> = reports.filter_map(|(name, xml)| junit::parse(name, &xml)).collect();
        // One module may report while another does not compile.
        if let Some(first) = all.first_mut() {
            let signs =
                ["[ERROR] COMPILATION ERROR", "> Compilation failed", "> Compilation error"];
            first.build_failed =
                !ran.exit.success() && signs.iter().any(|sign| ran.output.contains(sign));
        }
        all
    }
}
