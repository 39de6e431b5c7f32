<!-- Only fetches xxl-job-core and what it needs. scripts/test sets xxl.version, and compiles the host itself. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>onbeat</groupId>
  <artifactId>java-host</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>com.xuxueli</groupId>
      <artifactId>xxl-job-core</artifactId>
      <version>${xxl.version}</version>
    </dependency>
  </dependencies>
</project>
