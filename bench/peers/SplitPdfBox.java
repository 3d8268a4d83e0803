import java.io.File;
import org.apache.pdfbox.multipdf.Splitter;
import org.apache.pdfbox.pdmodel.PDDocument;

/** java SplitPdfBox FILE PAGES FOLDER: parts of that many pages. */
public class SplitPdfBox {
    public static void main(String[] arguments) throws Exception {
        Splitter splitter = new Splitter();
        splitter.setSplitAtPage(Integer.parseInt(arguments[1]));
        int number = 0;
        for (PDDocument part : splitter.split(PDDocument.load(new File(arguments[0])))) {
            part.save(new File(arguments[2], ++number + ".pdf"));
            part.close();
        }
    }
}
