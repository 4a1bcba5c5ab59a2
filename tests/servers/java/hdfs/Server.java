import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** One NameNode and one DataNode, until standard input ends. Arguments: a folder, the web port. */
public class Server {
    public static void main(String[] arguments) {
        try {
            new MiniDFSCluster.Builder(new Configuration(), new File(arguments[0]))
                .nameNodeHttpPort(Integer.parseInt(arguments[1]))
                .build()
                .getFileSystem()
                .setPermission(new Path("/"), FsPermission.getDirDefault());
            System.in.read();
        } catch (Throwable failure) {
            failure.printStackTrace();
        }
        Runtime.getRuntime().halt(0);
    }
}
