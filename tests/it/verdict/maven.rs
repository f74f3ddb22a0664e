//! Verifies a patch to a Java project with the real Maven, offline, on Debian's copy of its plugins.

use super::*;
use crate::require;

/// Debian's repository also has each plugin under the version that Maven asks for by default.
const POM: &str = "<project><modelVersion>4.0.0</modelVersion>
<groupId>test</groupId><artifactId>records</artifactId><version>1</version>
<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
</project>
";
const SOURCE: &str = "src/main/java/Records.java";

fn source(first: &str) -> String {
    format!(
        "class Records {{\n  static int count(String line) {{\n{first}    return line.split(\",\").length;\n  }}\n}}\n"
    )
}

fn test(name: &str, line: &str, count: u8) -> String {
    format!(
        "public class {name}Test {{\n  @org.junit.Test public void counts{name}() {{\n    \
         org.junit.Assert.assertEquals({count}, Records.count(\"{line}\"));\n  }}\n}}\n"
    )
}

#[test]
fn maven_is_found_and_shows_a_fix_after_the_user_has_built_it() {
    require!("mvn", "javac", "/usr/share/java/surefire-junit4.jar");
    let desk = Desk::with(&[
        ("pom.xml", POM),
        (".gitignore", "target\n"),
        (".mvn/maven.config", "--offline\n-Dmaven.repo.local=/usr/share/maven-repo\n"),
        (SOURCE, &source("")),
        ("src/test/java/TwoTest.java", &test("Two", "a,b", 2)),
    ]);
    desk.write(SOURCE, source("    if (line.isEmpty()) return 0;\n"));
    desk.write("src/test/java/BlankTest.java", test("Blank", "", 0));
    // This leaves classes and reports of the patched source, which no other view may take for its own.
    let built = desk.program("mvn").arg("test").output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stdout));
    verifies_in_each_tier(&desk, &[], "JUnit", "countsBlank");
}
