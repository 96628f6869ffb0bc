# One Mesos task: a standalone Worker, and the one executor that it starts.
# Arguments: the master's URL; the indexes of three PORTn; `host` or `own` for the network; the
# driver's folders of python3 and java; then the places where Spark may be.
master=$1 worker_port=PORT$2 page_port=PORT$3 blocks_port=PORT$4 network=$5
python_folder=$6 java_folder=$7
shift 7
sandbox=${MESOS_SANDBOX:-$PWD}
own=$sandbox/.spark

fail() {
  echo "$2" >&2
  exit "$1"
}

find_spark() {
  local place folder
  for place; do
    case $place in
      unpacked) for folder in "$sandbox"/*/; do is_spark "${folder%/}" && return; done ;;
      image) is_spark "$SPARK_HOME" && return ;;
      *) is_spark "$place" && return ;;
    esac
  done
  [ "$place" = unpacked ] && fail 127 "spark.executor.uri did not unpack to a folder with Spark in it."
  fail 127 "This agent has no Spark at $place. Install it there, name its folder with \
spark.mesos.executor.home, or ship it with spark.executor.uri or --image."
}

is_spark() {
  [ -f "$1/bin/load-spark-env.sh" ] && export SPARK_HOME=$(cd "$1" && pwd)
}

cd "$sandbox" && mkdir -p "$own/bin" || exit
find_spark "$@"
PATH=${python_folder:+$python_folder:}$PATH${java_folder:+:$java_folder}
. "$SPARK_HOME/bin/load-spark-env.sh"
java=$(command -v "${JAVA_HOME:+$JAVA_HOME/bin/}java") ||
  fail 127 "This agent has no Java. Install it, or name its folder with --env JAVA_HOME=FOLDER."

host=$OFFERWISE_HOST
[ "$network" = own ] && read -r host _ < <(hostname -i)
for jar in "$sandbox"/*.jar; do
  [ -f "$jar" ] && jars=$jars:$jar
done
(umask 077 && printf '%s\n' "$OFFERWISE_SPARK_PROPERTIES" > "$own/worker.properties")
printf '%s\n' "$OFFERWISE_SPARK_GPUS" > "$own/gpus.json"
unset "${!OFFERWISE_SPARK_@}" "${!SPARK_WORKER_@}"

# The Worker starts its executor with $JAVA_HOME/bin/java. This stand-in moves the executor to the
# sandbox, sends its output to Mesos's own files, and gives it an offered port.
logs="http://$MESOS_AGENT_ENDPOINT/files/download?path=$MESOS_DIRECTORY"
{
  echo "#!$BASH"
  printf 'cd %q\n' "$sandbox"
  printf 'export %q\n' "JAVA_HOME=$JAVA_HOME" "SPARK_LOCAL_IP=$host" \
    "SPARK_LOG_URL_STDOUT=$logs/stdout" "SPARK_LOG_URL_STDERR=$logs/stderr"
  printf 'exec %q %q "$@" >> stdout 2>> stderr\n' "$java" "-Dspark.blockManager.port=${!blocks_port}"
} > "$own/bin/java"
chmod +x "$own/bin/java"

# SPARK_LOCAL_IP places the Worker's web page, which has no password.
exec 3< <(
  classes=$SPARK_HOME/jars/*${SPARK_DIST_CLASSPATH:+:$SPARK_DIST_CLASSPATH}
  export JAVA_HOME=$own SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_DIRS=${SPARK_LOCAL_DIRS:-$own/scratch}
  [ -n "$jars" ] && export SPARK_DIST_CLASSPATH=${SPARK_DIST_CLASSPATH:+$SPARK_DIST_CLASSPATH:}${jars#:}
  exec "$java" -Xms16m -Xmx64m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "$classes" \
    org.apache.spark.deploy.worker.Worker --properties-file "$own/worker.properties" \
    --host "$host" --port "${!worker_port}" --webui-port "${!page_port}" --work-dir "$own/work" \
    --cores "$OFFERWISE_CORES" --memory "${OFFERWISE_MEMORY_MIB}M" "$master" 2>&1
)
worker=$!
trap 'kill $worker 2> /dev/null' TERM EXIT

# A Worker would retry for minutes, unseen. The task fails instead, so the scheduler can say why,
# try another host, and in the end give up.
died='finished with state (EXITED|FAILED).* exitStatus ([1-9][0-9]*)'
while IFS= read -r line <&3; do
  if [[ $line =~ $died ]]; then
    fail "${BASH_REMATCH[2]}" "Spark's executor exited with status ${BASH_REMATCH[2]}."
  elif [[ $line == *"Failed to connect to master"* ]]; then
    fail 1 "Failed to connect to ${master#spark://}, the Spark master beside the driver. Give \
--advertise an address that agents can reach, and --spark-master-port a port that is open."
  elif [[ $line != *" INFO "* ]]; then
    printf '%s\n' "$line" >&2
  fi
  printf '%s\n' "$line" >&4
done 4> "$own/worker.log"
exit 1
