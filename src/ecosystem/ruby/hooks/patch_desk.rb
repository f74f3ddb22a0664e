# frozen_string_literal: true

# Ruby loads this file into every process above the tests. It hooks RSpec or minitest if one turns
# up. It requires no library, since that could activate another version than the project's.
module PatchDesk
  EXCHANGE = File.dirname(__dir__)

  # Whether this process may still report, because no runner above it or in it has begun to.
  def self.unclaimed?
    ENV.key?('PATCH_DESK_EXCHANGE')
  end

  # Takes every hook out of an environment, so that a runner which tests start is left alone.
  def self.unhook(env)
    lines('variables').each do |line|
      name, separator, entry = line.split("\t", 3)
      rest = "#{separator}#{env[name]}#{separator}".b
      nil while rest.sub!("#{separator}#{entry}#{separator}".b, separator)
      rest.size > 2 ? env[name] = rest[1..-2] : env.delete(name)
    end
    %w[PATCH_DESK_EXCHANGE PATCH_DESK_SHIM].each { |name| env.delete(name) }
  end

  # Keeps the groups of tests that a rerun needs. The block says if a group has a wanted name.
  def self.narrow(groups)
    wanted = lines('only.ruby')
    kept = groups.select { |group| wanted.any? { |name| yield group, name } }
    kept.empty? ? groups : kept
  end

  # Names the test that runs from now on, and lets each probe report again.
  def self.tell_probes(test)
    $patch_desk_test = test
    $patch_desk_seen.clear if defined?($patch_desk_seen)
  end

  class << self
    # The process in which a test has failed.
    attr_accessor :failed_in
  end

  # Lets a command's later steps run. Handlers run in reverse, so this comes after a runner's own.
  def self.go_on
    at_exit do
      next unless failed_in == Process.pid && $!.is_a?(SystemExit) && !$!.success?

      File.write(File.join(EXCHANGE, 'went-on'), '')
      exit 0
    end
  end

  def self.lines(name)
    path = File.join(EXCHANGE, name)
    File.file?(path) ? File.read(path, encoding: 'UTF-8').split("\n") : []
  end

  def self.describe(error)
    own = Array(error.backtrace).reject { |frame| frame.include?('/gems/') || frame.start_with?('<', EXCHANGE) }
    ["#{error.class}: #{error.message}", *own.first(8)].map(&:b).join("\n")
  end

  # Writes one JSON object on each line, as src/ecosystem/format/records.rs reads it.
  class Report
    # The host keeps far less of each end, so it sees a secret whole before it masks and cuts.
    KEPT_AT_EACH_END = 10_000

    def initialize(runner)
      @file = create(runner)
      @file.sync = true
      @process = Process.pid
      @count = 0
      PatchDesk.unhook(ENV)
      # Bundler gives this copy to the commands that a test runs outside the bundle.
      PatchDesk.unhook(Bundler::ORIGINAL_ENV) if defined?(Bundler::ORIGINAL_ENV)
    end

    def test(output: '', **fields)
      @count += 1
      PatchDesk.failed_in = @process if %w[failed error].include?(fields[:outcome])
      record(type: 'test', output: both_ends(output), **fields)
    end

    # The problem completes a sentence that starts with the runner's name.
    def finish(problem = nil)
      record(type: 'end', tests: @count, problem: problem)
    end

    private

    def create(runner, number = 1)
      File.open(File.join(EXCHANGE, "report-#{number}-#{runner}"), File::WRONLY | File::CREAT | File::EXCL).binmode
    rescue Errno::EEXIST
      number += 1
      retry
    end

    def both_ends(text)
      return text if text.size <= 2 * KEPT_AT_EACH_END

      "#{text[0, KEPT_AT_EACH_END]}\n...\n#{text[-KEPT_AT_EACH_END, KEPT_AT_EACH_END]}"
    end

    def record(fields)
      members = fields.compact.map { |key, value| %("#{key}":#{json(value)}) }
      # A test that forks must not report twice.
      @file.write("{#{members.join(',')}}\n") if Process.pid == @process
    end

    def json(value)
      return value.to_s unless value.is_a?(String)

      text = value.b.force_encoding('UTF-8').scrub
      %("#{text.gsub(/["\\\x00-\x1f]/) { |character| format('\\u%04x', character.ord) }}")
    end
  end

  # Runners are met as they are defined, so it does not matter which program loads them.
  def self.watch
    name_of = Module.instance_method(:name)
    TracePoint.trace(:class) do |trace|
      next trace.disable unless unclaimed?

      case name_of.bind(trace.self).call
      when 'Minitest' then trace.self.singleton_class.prepend(MinitestHook)
      when 'RSpec::Core::Runner' then trace.self.prepend(RSpecRunnerHook)
      when 'RSpec::Core::Reporter' then trace.self.prepend(RSpecReporterHook)
      end
    end
  end
end

if PatchDesk.unclaimed?
  require_relative 'patch_desk_minitest'
  require_relative 'patch_desk_rspec'
  PatchDesk.watch
  PatchDesk.go_on if File.file?(File.join(PatchDesk::EXCHANGE, 'go-on'))
end
