// An ordinary Go service. Arguments: the server's URL, the token and the port to listen on.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	xxl "github.com/xxl-job/xxl-job-executor-go"
)

// The library keeps no logs. It asks the service for them.
type logs struct {
	mutex sync.Mutex
	lines map[int64][]string
}

func (l *logs) add(run *xxl.RunReq, format string, values ...any) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.lines[run.LogID] = append(l.lines[run.LogID], fmt.Sprintf("INFO "+format+"\n", values...))
}

func (l *logs) read(request *xxl.LogReq) *xxl.LogRes {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	lines := l.lines[request.LogID]
	page := xxl.LogResContent{FromLineNum: request.FromLineNum, ToLineNum: len(lines)}
	if request.FromLineNum <= len(lines) {
		page.LogContent = strings.Join(lines[request.FromLineNum-1:], "")
	}
	return &xxl.LogRes{Code: xxl.SuccessCode, Content: page}
}

func main() {
	server, token, port := os.Args[1], os.Args[2], os.Args[3]
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	// The library's own Run would listen on every interface.
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		log.Fatal(err)
	}
	executor := xxl.NewExecutor(xxl.ServerAddr(server), xxl.AccessToken(token), xxl.RegistryKey("billing"),
		xxl.ExecutorIp("127.0.0.1"), xxl.ExecutorPort(port))
	executor.Init()

	written := logs{lines: map[int64][]string{}}
	executor.LogHandler(written.read)
	executor.RegTask("greet", func(_ context.Context, run *xxl.RunReq) string {
		written.add(run, "收到参数：%s", run.ExecutorParams)
		return "你好，" + run.ExecutorParams
	})
	executor.RegTask("shard", func(_ context.Context, run *xxl.RunReq) string {
		return fmt.Sprintf("%d/%d on %s", run.BroadcastIndex, run.BroadcastTotal, port)
	})
	executor.RegTask("fail", func(_ context.Context, run *xxl.RunReq) string {
		written.add(run, "余额不足")
		panic("余额不足")
	})
	executor.RegTask("chatter", func(_ context.Context, run *xxl.RunReq) string {
		for line := 0; line < 2500; line++ {
			written.add(run, "line %d", line)
		}
		return ""
	})
	executor.RegTask("wait", func(ctx context.Context, run *xxl.RunReq) string {
		written.add(run, "waiting")
		<-ctx.Done()
		written.add(run, "interrupted")
		return ctx.Err().Error()
	})

	http.HandleFunc("/run", executor.RunTask)
	http.HandleFunc("/kill", executor.KillTask)
	http.HandleFunc("/log", executor.TaskLog)
	http.HandleFunc("/beat", executor.Beat)
	http.HandleFunc("/idleBeat", executor.IdleBeat)
	go func() { log.Fatal(http.Serve(listener, nil)) }()
	<-stop
	executor.Stop()
}
