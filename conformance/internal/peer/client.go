package peer

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

// A Client is a connection to whoever listens at a path.
type Client struct {
	*net.UnixConn
	lines *bufio.Reader
}

// Dial connects to path. It succeeds even if the server is stopped.
func Dial(path string) (*Client, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	return &Client{conn, bufio.NewReader(conn)}, nil
}

// ReadLine returns the next line, without its newline. The first is the server's name.
func (c *Client) ReadLine() (string, error) {
	_ = c.SetReadDeadline(time.Now().Add(Patience))
	text, err := c.lines.ReadString('\n')
	return strings.TrimSuffix(text, "\n"), err
}

// Echo checks that the server, whose name has been read, still answers.
func (c *Client) Echo() error {
	if _, err := io.WriteString(c, "echo\n"); err != nil {
		return err
	}
	text, err := c.ReadLine()
	if err == nil && text != "echo" {
		err = fmt.Errorf("sent %q and got %q back", "echo", text)
	}
	return err
}

// Who returns the name of the peer that serves path.
func Who(path string) (string, error) {
	c, err := Dial(path)
	if err != nil {
		return "", err
	}
	defer c.Close()
	return c.ReadLine()
}
