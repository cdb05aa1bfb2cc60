"""Hadoop properties ("jobconf"): their two spellings, merging, and the variables a task sees."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

# The job properties that Hadoop 2 renamed: the new name without "mapreduce.", then the old name.
_RENAMED = """
client.completion.pollinterval jobclient.completion.poll.interval
client.genericoptionsparser.used mapred.used.genericoptionsparser
client.output.filter jobclient.output.filter
client.progressmonitor.pollinterval jobclient.progress.monitor.poll.interval
client.submit.file.replication mapred.submit.replication
fieldsel.data.field.separator mapred.data.field.separator
fieldsel.map.output.key.value.fields.spec map.output.key.value.fields.spec
fieldsel.reduce.output.key.value.fields.spec reduce.output.key.value.fields.spec
input.fileinputformat.inputdir mapred.input.dir
input.fileinputformat.split.maxsize mapred.max.split.size
input.fileinputformat.split.minsize mapred.min.split.size
input.fileinputformat.split.minsize.per.node mapred.min.split.size.per.node
input.fileinputformat.split.minsize.per.rack mapred.min.split.size.per.rack
input.keyvaluelinerecordreader.key.value.separator key.value.separator.in.input.line
input.lineinputformat.linespermap mapred.line.input.format.linespermap
input.linerecordreader.line.maxlength mapred.linerecordreader.maxlength
input.multipleinputs.dir.formats mapred.input.dir.formats
input.multipleinputs.dir.mappers mapred.input.dir.mappers
input.pathFilter.class mapred.input.pathFilter.class
input.sequencefileinputfilter.class sequencefile.filter.class
input.sequencefileinputfilter.frequency sequencefile.filter.frequency
input.sequencefileinputfilter.regex sequencefile.filter.regex
job.cache.archives mapred.cache.archives
job.cache.archives.timestamps mapred.cache.archives.timestamps
job.cache.files mapred.cache.files
job.cache.files.timestamps mapred.cache.files.timestamps
job.cache.local.archives mapred.cache.localArchives
job.cache.local.files mapred.cache.localFiles
job.cache.symlink.create mapred.create.symlink
job.classpath.archives mapred.job.classpath.archives
job.classpath.files mapred.job.classpath.files
job.combine.class mapreduce.combine.class
job.committer.setup.cleanup.needed mapred.committer.job.setup.cleanup.needed
job.end-notification.retry.attempts job.end.retry.attempts
job.end-notification.retry.interval job.end.retry.interval
job.end-notification.url job.end.notification.url
job.id mapred.job.id
job.inputformat.class mapreduce.inputformat.class
job.jar mapred.jar
job.jvm.numtasks mapred.job.reuse.jvm.num.tasks
job.local.dir job.local.dir
job.map.class mapreduce.map.class
job.maps mapred.map.tasks
job.maxtaskfailures.per.tracker mapred.max.tracker.failures
job.name mapred.job.name
job.output.group.comparator.class mapred.output.value.groupfn.class
job.output.key.class mapred.output.key.class
job.output.key.comparator.class mapred.output.key.comparator.class
job.output.value.class mapred.output.value.class
job.outputformat.class mapreduce.outputformat.class
job.partitioner.class mapreduce.partitioner.class
job.priority mapred.job.priority
job.queuename mapred.job.queue.name
job.reduce.class mapreduce.reduce.class
job.reduce.slowstart.completedmaps mapred.reduce.slowstart.completed.maps
job.reduces mapred.reduce.tasks
job.skip.outdir mapred.skip.out.dir
job.skiprecords mapred.skip.on
job.speculative.slownodethreshold mapred.speculative.execution.slowNodeThreshold
job.speculative.slowtaskthreshold mapred.speculative.execution.slowTaskThreshold
job.speculative.speculativecap mapred.speculative.execution.speculativeCap
job.user.name user.name
job.userlog.retain.hours mapred.userlog.retain.hours
job.working.dir mapred.working.dir
jobcontrol.createdir.ifnotexist create.empty.dir.if.nonexist
join.expr mapred.join.expr
join.keycomparator mapred.join.keycomparator
map.combine.minspills min.num.spills.for.combine
map.debug.script mapred.map.task.debug.script
map.env mapred.map.child.env
map.failures.maxpercent mapred.max.map.failures.percent
map.input.file map.input.file
map.input.length map.input.length
map.input.start map.input.start
map.java.opts mapred.map.child.java.opts
map.log.level mapred.map.child.log.level
map.maxattempts mapred.map.max.attempts
map.memory.mb mapred.job.map.memory.mb
map.output.compress mapred.compress.map.output
map.output.compress.codec mapred.map.output.compression.codec
map.output.key.class mapred.mapoutput.key.class
map.output.key.field.separator map.output.key.field.separator
map.output.value.class mapred.mapoutput.value.class
map.skip.maxrecords mapred.skip.map.max.skip.records
map.skip.proc-count.auto-incr mapred.skip.map.auto.incr.proc.count
map.sort.spill.percent io.sort.spill.percent
map.speculative mapred.map.tasks.speculative.execution
mapper.regex mapred.mapper.regex
mapper.regexmapper..group mapred.mapper.regex.group
output.fileoutputformat.compress mapred.output.compress
output.fileoutputformat.compress.codec mapred.output.compression.codec
output.fileoutputformat.compress.type mapred.output.compression.type
output.fileoutputformat.outputdir mapred.output.dir
output.lazyoutputformat.outputformat mapred.lazy.output.format
output.seqbinaryoutputformat.key.class mapred.seqbinary.output.key.class
output.seqbinaryoutputformat.value.class mapred.seqbinary.output.value.class
output.textoutputformat.separator mapred.textoutputformat.separator
partition.binarypartitioner.left.offset mapred.binary.partitioner.left.offset
partition.binarypartitioner.right.offset mapred.binary.partitioner.right.offset
partition.keycomparator.options mapred.text.key.comparator.options
partition.keypartitioner.options mapred.text.key.partitioner.options
pipes.commandfile.preserve hadoop.pipes.command-file.keep
pipes.executable hadoop.pipes.executable
pipes.executable.interpretor hadoop.pipes.executable.interpretor
pipes.inputformat mapred.pipes.user.inputformat
pipes.isjavamapper hadoop.pipes.java.mapper
pipes.isjavarecordreader hadoop.pipes.java.recordreader
pipes.isjavarecordwriter hadoop.pipes.java.recordwriter
pipes.isjavareducer hadoop.pipes.java.reducer
pipes.partitioner hadoop.pipes.partitioner
reduce.debug.script mapred.reduce.task.debug.script
reduce.env mapred.reduce.child.env
reduce.failures.maxpercent mapred.max.reduce.failures.percent
reduce.input.buffer.percent mapred.job.reduce.input.buffer.percent
reduce.java.opts mapred.reduce.child.java.opts
reduce.log.level mapred.reduce.child.log.level
reduce.markreset.buffer.percent mapred.job.reduce.markreset.buffer.percent
reduce.maxattempts mapred.reduce.max.attempts
reduce.memory.mb mapred.job.reduce.memory.mb
reduce.memory.totalbytes mapred.job.reduce.total.mem.bytes
reduce.merge.inmem.threshold mapred.inmem.merge.threshold
reduce.shuffle.connect.timeout mapred.shuffle.connect.timeout
reduce.shuffle.input.buffer.percent mapred.job.shuffle.input.buffer.percent
reduce.shuffle.merge.percent mapred.job.shuffle.merge.percent
reduce.shuffle.parallelcopies mapred.reduce.parallel.copies
reduce.shuffle.read.timeout mapred.shuffle.read.timeout
reduce.skip.maxgroups mapred.skip.reduce.max.skip.groups
reduce.skip.proc-count.auto-incr mapred.skip.reduce.auto.incr.proc.count
reduce.speculative mapred.reduce.tasks.speculative.execution
task.attempt.id mapred.task.id
task.debugout.lines mapred.debug.out.lines
task.files.preserve.failedtasks keep.failed.task.files
task.files.preserve.filepattern keep.task.files.pattern
task.id mapred.tip.id
task.io.sort.factor io.sort.factor
task.io.sort.mb io.sort.mb
task.ismap mapred.task.is.map
task.merge.progress.records mapred.merge.recordsBeforeProgress
task.output.dir mapred.work.output.dir
task.partition mapred.task.partition
task.profile mapred.task.profile
task.profile.maps mapred.task.profile.maps
task.profile.params mapred.task.profile.params
task.profile.reduces mapred.task.profile.reduces
task.skip.start.attempts mapred.skip.attempts.to.start.skipping
task.timeout mapred.task.timeout
task.tmp.dir mapred.child.tmp
task.userlog.limit.kb mapred.userlog.limit.kb
"""

_WORDS = _RENAMED.split()
_PAIRS = [(old, f"mapreduce.{new}") for new, old in zip(_WORDS[::2], _WORDS[1::2], strict=True)]
_PAIRS += [("dfs.block.size", "dfs.blocksize"), ("fs.default.name", "fs.defaultFS")]
_OLD_AND_NEW = {name: pair for pair in _PAIRS for name in pair}


def spellings(name: str) -> tuple[str, ...]:
    """Every name of a property, the given one first."""
    return (name, *(other for other in _OLD_AND_NEW.get(name, ()) if other != name))


def version_numbers(version: str) -> tuple[int, ...]:
    """A version in a form that compares: "2.10.1-amzn" is (2, 10, 1)."""
    return tuple(map(int, re.findall(r"\d+", version)))


def spelling_for(name: str, hadoop_version: str) -> str:
    """The property's name in one version of Hadoop."""
    old, new = _OLD_AND_NEW.get(name, (name, name))
    version = version_numbers(hadoop_version)
    # Hadoop 1 continued 0.20, so it lacks the names that came with 0.21.
    return old if version < (0, 21) or version[0] == 1 else new


def lookup(jobconf: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """A property's value, under either of its names."""
    return next((jobconf[each] for each in spellings(name) if each in jobconf), default)


def as_text(value: object) -> str:
    """A value as Java reads it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def merge_jobconf(*jobconfs: Mapping[str, Any] | None) -> dict[str, str]:
    """A later value replaces an earlier one under either name, and None removes it."""
    merged: dict[str, str] = {}
    for jobconf in jobconfs:
        for name, value in (jobconf or {}).items():
            for spelling in spellings(name):
                merged.pop(spelling, None)
            if value is not None:
                merged[name] = as_text(value)
    return merged


def variable_names(name: str) -> tuple[str, ...]:
    """The variables that hold a property: Hadoop's, and mrjob's, which replaces only dots."""
    mrjobs = name.replace(".", "_")
    if mrjobs.isascii() and mrjobs.isidentifier():
        return (mrjobs,)
    hadoops = re.sub(r"[^A-Za-z0-9]", "_", name)
    return (hadoops,) if "=" in name else (hadoops, mrjobs)


@cache
def holders(name: str, hadoop_version: str | None) -> tuple[str, ...]:
    """A property's variables: for both of its names, unless ``hadoop_version`` picks one."""
    names = [spelling_for(name, hadoop_version)] if hadoop_version else spellings(name)
    return tuple(variable for each in names for variable in variable_names(each))


def to_environment(jobconf: Mapping[str, Any], hadoop_version: str | None = None) -> dict[str, str]:
    return {
        variable: value
        for name, value in merge_jobconf(jobconf).items()
        for variable in holders(name, hadoop_version)
    }
